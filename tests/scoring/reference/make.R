# Writes the five CSV files beside it: run `Rscript make.R` in this folder.
# The committed ones came from riskRegression 2022.11.28 under R 4.2.2.
library(riskRegression)
library(prodlim)
library(survival)
set.seed(1)
n <- 200
x <- rnorm(n)
latent <- cbind(rexp(n, 0.12), rexp(n, 0.15 * exp(x)), rexp(n, 0.08))
patients <- data.frame(
  id = 1:n, exact = round(apply(latent, 1, min), 6), status = apply(latent, 1, which.min) - 1,
  good = round(plogis(x - 1), 2), poor = round(plogis(0.4 * x + rnorm(n) - 1), 1)
)
patients$tied <- ceiling(patients$exact * 2) / 2  # events and censorings tie, also at the landmark and horizon
write.csv(patients, "patients.csv", row.names = FALSE)

scores <- differences <- ipa <- NULL
for (times in c("exact", "tied")) for (cause in 1:2) for (landmark in 0:1) {
  at_risk <- patients[patients[[times]] > landmark, ]
  at_risk$time <- at_risk[[times]] - landmark
  # Score takes a patient censored at the horizon as unknown. We know them to be event-free, so move them past it.
  at_risk$time[at_risk$time == 3 & at_risk$status == 0] <- 3.01
  # This version's standard error of the AUC takes status 1 as the cases whatever `cause` says, so recode.
  at_risk$status <- ifelse(at_risk$status == 0, 0, ifelse(at_risk$status == cause, 1, 2))
  s <- Score(list(good = at_risk$good, poor = at_risk$poor), Hist(time, status) ~ 1, data = at_risk,
             times = 3, cause = 1, null.model = FALSE, cens.model = "km", conservative = FALSE)
  with_null <- Score(list(good = at_risk$good, poor = at_risk$poor), Hist(time, status) ~ 1, data = at_risk,
                     times = 3, cause = 1, metrics = "brier", summary = "ipa", cens.model = "km")$Brier$score
  ipa <- rbind(ipa, data.frame(times, cause, landmark, model = with_null$model[-1], ipa = with_null$IPA[-1],
                               null_brier = with_null$Brier[1], null_se = with_null$se[1]))
  for (metric in c("AUC", "Brier")) {
    cell <- data.frame(times, cause, landmark, metric = tolower(metric))
    one <- s[[metric]]$score
    two <- s[[metric]]$contrasts
    scores <- rbind(scores, data.frame(cell, model = one$model, estimate = one[[metric]], se = one$se))
    differences <- rbind(differences, data.frame(cell, estimate = two[[paste0("delta.", metric)]], se = two$se, p = two$p))
  }
}
write.csv(scores, "scores.csv", row.names = FALSE)
write.csv(differences, "differences.csv", row.names = FALSE)
write.csv(ipa, "ipa.csv", row.names = FALSE)

# Aalen-Johansen with delayed entry. Entries tie with events and censorings.
incidence <- NULL
for (step in c(0, 0.5)) {
  late <- subset(transform(patients, entry = id %% 5 * step), tied > entry)
  fit <- summary(survfit(Surv(entry, tied, factor(status)) ~ 1, late, id = id), times = c(0.5, 1, 2.2, 4, 8))
  incidence <- rbind(incidence, data.frame(step, cause = rep(1:2, each = 5), time = fit$time,
                                           value = c(fit$pstate[, -1]), se = c(fit$std.err[, -1])))
}
write.csv(incidence, "incidence.csv", row.names = FALSE)
