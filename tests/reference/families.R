# Writes families.csv: each family's mixed model by adaptive quadrature. Run in this folder: Rscript families.R
pbc <- transform(survival::pbcseq, year = day / 365.25, low = (bili < 0.8) + 2 * (bili > 15))
pbc$clipped <- log(pmin(pmax(pbc$bili, 0.8), 15))
epil <- transform(MASS::epil, treated = 1 * (trt == "progabide"))

rows <- function(model, source, loglik, beta, se, others) {
  names(beta)[1] <- "Intercept"
  estimate <- c(loglik = loglik, beta, others)
  data.frame(model, source, term = names(estimate), estimate, se = c(NA, se, NA * others))
}
covariance <- function(D) {
  at <- which(lower.tri(D, diag = TRUE), arr.ind = TRUE)
  setNames(D[at], sprintf("D[%d, %d]", at[, 1], at[, 2]))
}
adaptive <- function(model, fixed, random, data, family, nodes, shape = NULL, em = 0, steps = 10, ...) {
  fit <- GLMMadaptive::mixed_model(
    fixed, random, data, family, nAGQ = nodes, iter_EM = em, optimizer = "nlminb", iter_qN = steps, ...)
  beta <- GLMMadaptive::fixef(fit)
  shapes <- if (length(shape)) setNames(exp(fit$phis), shape)
  rows(model, "GLMMadaptive", fit$logLik, beta, sqrt(diag(vcov(fit)))[seq_along(beta)], c(shapes, covariance(fit$D)))
}

# The package's own derivatives fail far in the tails, so it is left to differentiate its density numerically.
censored <- GLMMadaptive::censored.normal()
censored$score_eta_fun <- censored$score_phis_fun <- NULL

binary <- lme4::glmer(hepato ~ year + (1 | id), pbc, binomial, nAGQ = 50)
graded <- ordinal::clmm(factor(stage) ~ year + (1 | id), data = pbc, nAGQ = 50)
cuts <- unname(graded$alpha) # our intercept is minus the first threshold, and our cuts count from it
found <- rbind(
  rows("binomial", "lme4", c(logLik(binary)), lme4::fixef(binary), sqrt(diag(as.matrix(vcov(binary)))),
       covariance(lme4::VarCorr(binary)$id)),
  rows("ordinal", "ordinal", graded$logLik, c(-cuts[1], graded$beta), sqrt(diag(vcov(graded)))[c(1, 4)],
       c("cut 2|3" = cuts[2] - cuts[1], "cut 3|4" = cuts[3] - cuts[1], covariance(ordinal::VarCorr(graded)$id))),
  adaptive("binomial with a slope", hepato ~ year, ~ year | id, pbc, binomial(), 21),
  adaptive("poisson", y ~ period + treated, ~ period | subject, epil, poisson(), 21, em = 300, steps = 10),
  adaptive("negative_binomial", y ~ period + treated, ~ 1 | subject, epil, GLMMadaptive::negative.binomial(), 25, "size"),
  adaptive("student", albumin ~ year, ~ 1 | id, pbc, GLMMadaptive::students.t(df = 4), 41, "sigma", n_phis = 1,
           initial_values = list(betas = c(3.5, -0.07), D = matrix(0.1), phis = log(0.25))),
  adaptive("censored", cbind(clipped, low) ~ year, ~ year | id, pbc, censored, 15, "sigma", steps = 100,
           initial_values = list(betas = c(0.4, 0.2), D = diag(c(1, 0.04)), phis = log(0.35)))
)
write.csv(transform(found, estimate = signif(estimate, 9), se = signif(se, 6)), "families.csv", row.names = FALSE, na = "")
