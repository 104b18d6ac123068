# Landmark models of PBC by the survival package, for landmarks.csv: Rscript landmarks.R
library(survival)

visits <- transform(pbcseq, year = day / 365.25, stop = futime / 365.25, old = as.integer(age > 50))
at_landmark <- function(s, horizon) {
  rows <- visits[visits$year <= s & visits$stop > s, ]
  rows <- rows[!duplicated(rows$id, fromLast = TRUE), ]
  transform(rows, s = s, y = log(bili), cause = status * (stop <= s + horizon), stop = pmin(stop, s + horizon))
}
found <- function(model, cause, term, estimate, se) data.frame(model, cause, term, estimate, se)
coefficients <- function(model, cause, fit) found(model, cause, names(coef(fit)), coef(fit), sqrt(diag(vcov(fit))))
results <- list()

# The supermodel, for transplant (1) and death (2). Its errors are clustered by patient.
stacked <- do.call(rbind, lapply(0:6, at_landmark, horizon = 3))
for (k in 1:2) {
  fit <- coxph(Surv(s, stop, cause == k) ~ age + y + I(y * s) + s + I(y * s^2) + I(s^2), stacked,
               ties = "breslow", cluster = id)
  results <- c(results, list(coefficients("supermodel", k, fit)))
}

# Its risk of death, with transplant as censoring, for a patient of 50 with a bilirubin of 3.
for (s in seq(0, 6, 0.5)) {
  curve <- survfit(fit, data.frame(age = 50, y = log(3), s = s), ctype = 1, se.fit = FALSE)
  hazard <- sum(diff(c(0, curve$cumhaz))[curve$time > s & curve$time <= s + 3])
  results <- c(results, list(found("supermodel risk", 2, s, 1 - exp(-hazard), NA)))
}

fit <- coxph(Surv(s, stop, cause == 2) ~ edema + y + I(y * s) + s + strata(old), stacked, ties = "breslow", cluster = id)
results <- c(results, list(coefficients("supermodel with strata", 2, fit)))

# One landmark with strata and two markers, and the risks of that patient with an albumin of 3.5 in each stratum.
fit <- coxph(Surv(stop, cause == 2) ~ edema + y + albumin + strata(old), at_landmark(2, 4))
results <- c(results, list(coefficients("strata", 2, fit)))
for (old in 0:1) {
  curve <- survfit(fit, data.frame(edema = 0, y = log(3), albumin = 3.5, old = old), ctype = 1)
  risk <- 1 - prod(1 - diff(c(0, curve$cumhaz)))
  results <- c(results, list(found("strata risk", 2, old, risk, NA)))
}
write.csv(do.call(rbind, results), "landmarks.csv", row.names = FALSE)
