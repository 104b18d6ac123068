"""The thesis stage's summaries, tables and figures."""

from dynrisk.study.items import Item

TITLE = "The thesis"
INTRODUCTION = (
    "Bayesian joint models that differ in how the marker drives the hazard are compared and averaged. They then plan "
    "the visits of two example patients, one changing and one stable, whom no fit has seen. In a real cohort these "
    "are the patients whose first ten values vary most and least; in the synthetic stand-in for Bio-SHiFT, which is "
    "not public, they are constructed. The standard model is the first of the table of convergence. cvDCL is the "
    "cross-validated dynamic conditional likelihood, and EKL the expected Kullback-Leibler gain of a visit."
)
SUMMARIES = {
    "describe": ("reading", "description", "cox", "trajectories", "generating"),
    "compare": ("estimates", "models", "comparison"),
    "plan": ("example_visits", "example_marker", "example_risks", "example_models", "plans", "schematic", "nested"),
    "check": ("residuals", "incidence", "baseline", "proportionality", "hazard_ratios", "likelihood_ratios"),
}

_GAINS = (
    "t is today, and EKL is in nats. * marks the plan, and = a candidate that Monte Carlo error leaves level with it."
)
_PAIRS = f"Rows are the first visit and columns the second, under the model with the best cvDCL at that time. {_GAINS}"
_FORECASTS = (
    "One panel for each visit, under the standard model: the marker so far with its fitted path, and from then on one "
    "minus the risk. The 95% band covers the parameters and the patient's random effects."
)

ITEMS = (
    Item("reading", "table", "What was read", "Every row that was read, excluded or flagged."),
    Item(
        "description",
        "table",
        "The cohort",
        "All patients, beside published counts where there are any.",
        "Thesis section 6",
    ),
    Item(
        "cox",
        "table",
        "Cox models at baseline",
        "Cause-specific hazard ratios for the covariates and the first marker value, with 95% limits.",
    ),
    Item(
        "figure_1",
        "figure",
        "Marker trajectories by outcome",
        "Each thin line is a patient, of at most 500 in a panel. The thick line is a spline through all of that "
        "panel's values.",
        "Thesis Figure 1",
    ),
    Item(
        "figure_2",
        "figure",
        "The joint model",
        "The first example patient under the standard model, given all visits. The hazard, per unit of time, is the "
        "baseline hazard times the effect of the marker's underlying path, which has a 95% band.",
        "Thesis Figure 2",
    ),
    Item(
        "figure_3",
        "figure",
        "Planning a visit",
        "The first example patient under the standard model. The next visit must fall in the shaded window, "
        "which ends at the longest wait or where survival meets the limit. The marker's path has a 95% band.",
        "Thesis Figure 3",
    ),
    Item(
        "convergence",
        "table",
        "Convergence and evidence",
        "The worst R-hat and effective size over all parameters. The log evidence is by bridge sampling, beside "
        "Laplace's value.",
    ),
    Item(
        "table_1",
        "table",
        "Comparison of the joint models",
        "cvDCL sums the leave-one-out log density of the outcome over those at risk. Higher is better for cvDCL "
        "and LPML, lower for DIC and WAIC. Brackets hold the standard error of the difference from the best "
        "model (*). ! marks a Pareto k above 0.7.",
        "Thesis Table 1",
    ),
    Item(
        "table_2",
        "table",
        "Estimates of the standard model",
        "Posterior means and 95% HPD intervals. A total effect on the log hazard is gamma + alpha x beta, with "
        "any covariate that it interacts with at 0. For "
        "synthetic data the generating values, from the thesis's Table 2 where it prints them, stand beside ours.",
        "Thesis Table 2",
    ),
    Item("figure_4", "figure", "Predictions for the first example patient", _FORECASTS, "Thesis Figure 4"),
    Item(
        "table_3",
        "table",
        "cvDCL and model probabilities at the first example patient's visits",
        "The shortlisted models, at each visit's time t. ! marks a Pareto k above 0.7. The example patients are held "
        "out of every fit.",
        "Thesis Table 3",
    ),
    Item(
        "table_4",
        "table",
        "The next visit of the first example patient",
        "Five equal steps u through the window, under the model with the best cvDCL and under the model average. "
        f"{_GAINS}",
        "Thesis Table 4",
    ),
    Item(
        "estimators",
        "figure",
        "Information gain by both estimators",
        "The first example patient's first visit, under the standard model. Each thin line is one run of the "
        "thesis's nested scheme, with its two slips corrected, at a small budget.",
    ),
    Item("table_5", "table", "Two visits, planned at the first visit", _PAIRS, "Thesis Table 5"),
    Item(
        "table_6",
        "table",
        "Two visits, planned at the seventh visit (or the last, if there are fewer)",
        _PAIRS,
        "Thesis Table 6",
    ),
    Item(
        "two_visits_averaged",
        "table",
        "Two visits under the model average",
        "The best pair at each of the first example patient's visits, beside that of the best single model.",
    ),
    Item("figure_5", "figure", "Predictions for the second example patient", _FORECASTS, "Thesis Figure 5"),
    Item(
        "table_7",
        "table",
        "Model probabilities at the second example patient's visits",
        "The shortlisted models.",
        "Thesis Table 7",
    ),
    Item(
        "table_8",
        "table",
        "Two visits, planned at the other visits",
        f"Columns count the second visit's steps. {_PAIRS}",
        "Thesis Table 8",
    ),
    Item(
        "hazard_ratios",
        "table",
        "Hazard ratios of the standard model",
        "Per unit and per SD, with the exponentials of the coefficients' 95% HPD limits.",
    ),
    Item(
        "likelihood_ratios",
        "table",
        "Likelihood-ratio tests",
        "Each pair of nested models, refitted by maximum likelihood.",
    ),
    Item(
        "proportionality",
        "table",
        "Proportional hazards",
        "Score tests that a coefficient of the standard model changes with time.",
    ),
    Item(
        "residuals",
        "figure",
        "Marker residuals",
        "Each value less the patient's fitted path, over sigma, for at most 5,000 visits. Fitting each patient's "
        "path shrinks them, so their SD is below 1.",
    ),
    Item(
        "incidence",
        "figure",
        "Observed and fitted incidence",
        "The Aalen-Johansen estimate with 95% limits, and the standard model's mean risk from time 0. If "
        "censoring depends on the marker, only the model allows for it.",
    ),
    Item(
        "baseline",
        "figure",
        "The baseline hazard",
        "At covariates and marker terms of zero, under the standard model, with a pointwise 95% band.",
    ),
    Item(
        "index",
        "table",
        "Index of the thesis's tables and figures",
        "Paths are within this cohort's folder. Tables also come as .md and .tex, and figures as .pdf.",
    ),
)
