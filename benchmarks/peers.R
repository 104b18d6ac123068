# Time one job of an installed R peer, and print its figures as JSON. benchmarks/peers.py calls this.
#   Rscript peers.R JOB PBC_CSV [PROSTATE_FOLDER]
arguments <- commandArgs(TRUE)
suppressPackageStartupMessages({library(nlme); library(survival); library(splines)})
set.seed(1)
cpu <- function(work) sum(system.time(work)[c(1, 2, 4, 5)])

pbc <- transform(read.csv(arguments[2]), death = as.integer(status == 2), y = log(bili))
pbc_subjects <- pbc[!duplicated(pbc$id), ]
spline_model <- function() lme(
  y ~ ns(year, knots = 2, Boundary.knots = c(0, 14.4)) + age_c * female, data = pbc,
  random = ~ ns(year, knots = 2, Boundary.knots = c(0, 14.4)) | id, control = lmeControl(opt = "optim"))
prostate <- function() {
  subjects <- read.csv(file.path(arguments[3], "learning_subjects.csv"))
  visits <- merge(read.csv(file.path(arguments[3], "learning_visits.csv")), subjects[c("id", "X")])
  list(subjects = subjects, visits = visits[order(visits$id, visits$time), ])
}
slowest <- function(fit) min(unlist(lapply(fit$mcmc[grep("^(betas|gammas|alphas|sigmas|D$)", names(fit$mcmc))], coda::effectiveSize)))
worst_rhat <- function(fit) max(unlist(lapply(fit$statistics$Rhat[grep("^(betas|gammas|alphas|sigmas|D$)", names(fit$statistics$Rhat))], function(r) r[, 1])))

panel <- transform(pbc, log_protime = log(protime), log_ast = log(ast), log_platelet = log(platelet), time = year,
                   survtime = years, status = death)
markers <- list(three = c("y", "albumin", "log_protime"), binary = c("y", "hepato"),
                five = c("y", "albumin", "log_protime", "log_ast", "log_platelet"))
wide_ml <- function(name) function() {
  suppressPackageStartupMessages(library(gmvjoint))
  chosen <- markers[[name]]
  data <- na.omit(panel[c("id", "time", "survtime", "status", "age_c", chosen)])  # it needs complete visits
  formulas <- lapply(chosen, function(marker) as.formula(paste(marker, "~ time + (1 + time | id)")))
  families <- as.list(ifelse(chosen == "hepato", "binomial", "gaussian"))
  setNames(list(cpu(joint(formulas, Surv(survtime, status) ~ age_c, data, families))), paste0("ml_", name))
}
wide_posterior <- function(name) function() {
  suppressPackageStartupMessages(library(JMbayes2))
  complete <- panel[complete.cases(panel[markers[[name]]]), ]  # it needs the same visits for every marker
  subjects <<- complete[!duplicated(complete$id), ]
  seconds <- cpu({
    mixed <- lapply(markers[[name]], function(marker) {
      given <- list(as.formula(paste(marker, "~ year")), random = ~ year | id, data = complete)
      if (marker == "hepato") do.call(mixed_model, c(given, family = list(binomial())))
      else do.call(lme, c(given, control = list(lmeControl(opt = "optim"))))
    })
    fit <- jm(coxph(Surv(years, death) ~ age_c, data = subjects), mixed, time_var = "year", cores = 1)
  })
  setNames(list(seconds / slowest(fit), worst_rhat(fit)), c(paste0("posterior_", name), "rhat"))
}

jobs <- list(
  ml_three = wide_ml("three"), ml_five = wide_ml("five"), ml_binary = wide_ml("binary"),
  posterior_three = wide_posterior("three"), posterior_five = wide_posterior("five"),
  posterior_binary = wide_posterior("binary"),
  posterior_periods = function() {
    suppressPackageStartupMessages(library(JMbayes2))
    periods <- pbc[!duplicated(pbc$id) | c(FALSE, diff(pbc$edema) != 0), ]
    last <- !duplicated(periods$id, fromLast = TRUE)
    periods <<- transform(periods, start = year, stop = ifelse(last, years, c(year[-1], NA)), event = death * last)
    seconds <- cpu({
      mixed <- lme(y ~ year, random = ~ year | id, data = pbc)
      cox <- coxph(Surv(start, stop, event) ~ age_c + edema, data = globalenv()$periods)
      fit <- jm(cox, mixed, time_var = "year", data_Surv = globalenv()$periods, cores = 1)
    })
    list(posterior_periods = seconds / slowest(fit), rhat = worst_rhat(fit))
  },
  ml_pbc = function() {
    seconds <- cpu({
      mixed <- lme(y ~ year + age_c + female, random = ~ year | id, data = pbc)
      cox <- coxph(Surv(years, death) ~ age_c + female, data = pbc_subjects, x = TRUE)
      fit <- JM::jointModel(mixed, cox, timeVar = "year", method = "spline-PH-aGH", GHk = 9, lng.in.kn = 1)
    })
    list(ml_pbc = seconds, loglik = fit$logLik)
  },
  ml_prostate = function() {
    data <- prostate()
    long <<- JM::crLong(data$subjects, "status", "censored")
    visits <<- data$visits
    seconds <- cpu({
      mixed <- lme(y ~ time * X, random = ~ time | id, data = visits, control = lmeControl(opt = "optim"))
      cox <- coxph(Surv(event_time, status2) ~ I(X * (strata == "death")) + I(X * (strata == "recurrence")) + strata(strata), data = long, x = TRUE)
      fit <- JM::jointModel(
        mixed, cox, timeVar = "time", method = "spline-PH-aGH", CompRisk = TRUE, parameterization = "both",
        derivForm = list(fixed = ~ X, indFixed = c(2, 4), random = ~ 1, indRandom = 2),
        interFact = list(value = ~ strata - 1, slope = ~ strata - 1, data = long), GHk = 9, lng.in.kn = 1)
    })
    list(ml_prostate = seconds, loglik = fit$logLik)
  },
  posterior_pbc = function() {
    suppressPackageStartupMessages(library(JMbayes2))
    seconds <- cpu({
      cox <- coxph(Surv(years, death) ~ age_c * female, data = pbc_subjects)
      fit <- jm(cox, spline_model(), time_var = "year", functional_forms = ~ value(y) + slope(y), cores = 1)
    })
    at_risk <- transform(subset(pbc, years > 5 & year <= 5), years = 5, death = 0)
    risks <- cpu(predict(fit, newdata = at_risk, process = "event", times = c(6, 8), control = list(n_samples = 200, cores = 1)))
    list(posterior_pbc = seconds / slowest(fit), rhat = worst_rhat(fit), risks = risks)
  },
  posterior_prostate = function() {
    suppressPackageStartupMessages(library(JMbayes2))
    data <- prostate()
    long <<- crisk_setup(data$subjects, "status", "censored", nameStrata = "cause")
    visits <<- data$visits
    seconds <- cpu({
      mixed <- lme(y ~ time * X, random = ~ time | id, data = visits, control = lmeControl(opt = "optim"))
      cox <- coxph(Surv(event_time, status2) ~ X:strata(cause), data = long)
      fit <- jm(cox, mixed, time_var = "time", functional_forms = ~ (value(y) + slope(y)):cause, cores = 1)
    })
    list(posterior_prostate = seconds / slowest(fit), rhat = worst_rhat(fit))
  },
  planning = function() {
    suppressPackageStartupMessages(library(JMbayes))
    cox <- coxph(Surv(years, death) ~ age_c * female, data = pbc_subjects, x = TRUE)
    fit <- jointModelBayes(spline_model(), cox, timeVar = "year", n.iter = 3000, n.burnin = 1000, n.adapt = 1000, verbose = FALSE)
    list(cvdcl = cpu(cvDCL(fit, pbc, Tstart = 5, M = 200)), gain = cpu(dynInfo(fit, pbc[pbc$id == 2, ][1:6, ], Dt = 1, K = 5)))
  }
)
if (arguments[1] %in% c("ml_pbc", "ml_prostate")) suppressPackageStartupMessages(library(JM))
cat("\n", jsonlite::toJSON(jobs[[arguments[1]]](), auto_unbox = TRUE, digits = 6), "\n")
