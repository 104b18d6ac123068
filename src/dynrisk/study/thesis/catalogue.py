"""The thesis stage's summaries, tables and figures. Only ORIGIN, SOURCES and the items' numbers speak of the thesis."""

from dynrisk.study.items import Item

TITLE = "Models and visits"
ANCHOR = "models"
QUESTION = "How does the marker drive the risk, and when would the next visit tell the most?"
INTRODUCTION = (
    "Bayesian joint models that differ in how the marker drives the hazard are compared and averaged. They then plan "
    "the visits of two example patients, whom no fit has seen."
)
ORIGIN = "This repeats the analysis of Polak (2016), here called the thesis."
SOURCES = (
    "Polak T (2016). Personalized screening intervals for biomarkers: a joint-modeling application for heart failure "
    "patients. Master's thesis, Econometric Institute, Erasmus University Rotterdam.",
)
TERMS = {
    "Standard model": "the first of those models. The winning model is the most probable one, given the cohort.",
    "Changing and stable patient": "the examples. In real data, those whose first ten values vary most and least.",
    "cvDCL": "cross-validated dynamic conditional likelihood: how well a model predicts the outcomes of the patients "
    "at risk at a time, each left out of the fit. Higher is better.",
    "Information gain": "how much a visit is expected to teach about the time of the event (the Kullback-Leibler "
    "divergence, in nats). A plan takes the largest gain within the window of safe waits.",
}
SUMMARIES = {
    "describe": ("reading", "description", "cox", "trajectories", "generating"),
    "compare": ("estimates", "models", "comparison"),
    "plan": ("example_visits", "example_marker", "example_risks", "example_models", "plans", "schematic", "nested"),
    "check": ("residuals", "incidence", "baseline", "proportionality", "hazard_ratios", "likelihood_ratios"),
}

_GAINS = "t is today, and gains are in nats. * marks the plan, and = a candidate within Monte Carlo error of it."
_PAIRS = (
    "Rows are the first visit, s1, and columns the second, s2, under the model with the best cvDCL at that time. "
    f"{_GAINS}"
)
_FORECASTS = (
    "One panel for each visit, under the standard model: the marker so far with its fitted path, and from then on one "
    "minus the risk. The 95% band covers the parameters and the patient's random effects."
)

ITEMS = (
    Item("reading", "table", "What was read", "Every row that was read, excluded or flagged.", detail=True),
    Item(
        "description",
        "table",
        "The cohort",
        "All patients, beside published counts where there are any. Median follow-up is by the reverse Kaplan-Meier "
        "method. The observed time runs to the event or censoring.",
        "Thesis section 6",
        detail=True,
    ),
    Item(
        "cox",
        "table",
        "Cox models at baseline",
        "Cause-specific hazard ratios for the covariates and the first marker value, with 95% limits.",
        detail=True,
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
        "The changing patient under the standard model, given all visits. The hazard, per unit of time, is the "
        "baseline hazard times the effect of the marker's underlying path, which has a 95% band.",
        "Thesis Figure 2",
        detail=True,
    ),
    Item(
        "figure_3",
        "figure",
        "Planning a visit",
        "The changing patient under the standard model. The next visit must fall in the shaded window, "
        "which ends at the longest wait or where survival meets the limit. The marker's path has a 95% band.",
        "Thesis Figure 3",
        detail=True,
    ),
    Item(
        "convergence",
        "table",
        "The models' probabilities and convergence",
        "A model's probability is given the cohort, from equal odds. The log evidence is by bridge sampling, beside "
        "Laplace's value. R-hat and the effective size are the worst over all parameters.",
    ),
    Item(
        "table_1",
        "table",
        "Comparison of the joint models",
        "Higher is better for cvDCL and the log pseudo-marginal likelihood (LPML), lower for the deviance and the "
        "widely applicable information criteria (DIC, WAIC). Brackets hold the standard error of the difference from "
        "the best model (*). ! marks a Pareto k above 0.7, where one patient is too influential for the value to be "
        "exact.",
        "Thesis Table 1",
        detail=True,
    ),
    Item(
        "table_2",
        "table",
        "Estimates of the winning and the standard model",
        "Posterior means and 95% highest-density intervals. sigma is the SD of the marker's error, and D the "
        "covariance of the random effects. A total effect on the log hazard adds a covariate's effect through the "
        "marker's value, with any covariate that it interacts with at 0. Synthetic data add the generating values.",
        "Thesis Table 2",
    ),
    Item("figure_4", "figure", "Predictions for the changing patient", _FORECASTS, "Thesis Figure 4"),
    Item(
        "table_3",
        "table",
        "cvDCL and model probabilities at the changing patient's visits",
        "The shortlisted models, at each visit's time t. ! marks a Pareto k above 0.7.",
        "Thesis Table 3",
        detail=True,
    ),
    Item(
        "table_4",
        "table",
        "The changing patient's next visit",
        f"Five equal steps through the window, under the model with the best cvDCL and the model average. {_GAINS}",
        "Thesis Table 4",
    ),
    Item(
        "estimators",
        "figure",
        "Information gain by both estimators",
        "The changing patient's first visit, under the standard model. Each thin line is one run of nested Monte Carlo "
        "at a small budget.",
        detail=True,
    ),
    Item("table_5", "table", "Two visits, planned at the first visit", _PAIRS, "Thesis Table 5", detail=True),
    Item(
        "table_6",
        "table",
        "Two visits, planned at the seventh visit (or the last, if there are fewer)",
        _PAIRS,
        "Thesis Table 6",
        detail=True,
    ),
    Item(
        "two_visits_averaged",
        "table",
        "Two visits under the model average",
        "The best pair (s1, s2) at each of the changing patient's visits t, beside that of the best single model.",
        detail=True,
    ),
    Item("figure_5", "figure", "Predictions for the stable patient", _FORECASTS, "Thesis Figure 5", detail=True),
    Item(
        "table_7",
        "table",
        "Model probabilities at the stable patient's visits",
        "The shortlisted models, at each visit's time t.",
        "Thesis Table 7",
        detail=True,
    ),
    Item(
        "table_8",
        "table",
        "Two visits, planned at the other visits",
        f"Columns count the second visit's steps. {_PAIRS}",
        "Thesis Table 8",
        detail=True,
    ),
    Item(
        "hazard_ratios",
        "table",
        "Hazard ratios of the winning model",
        "Per unit and per standard deviation (SD), with 95% limits.",
    ),
    Item(
        "likelihood_ratios",
        "table",
        "Likelihood-ratio tests",
        "Each pair of nested models, refitted by maximum likelihood.",
        detail=True,
    ),
    Item(
        "proportionality",
        "table",
        "Proportional hazards",
        "Score tests that a coefficient of the winning model changes with time.",
        detail=True,
    ),
    Item(
        "residuals",
        "figure",
        "Marker residuals",
        "Under the winning model, for at most 5,000 visits. If it is right they are standard normal, with no trend.",
        detail=True,
    ),
    Item(
        "incidence",
        "figure",
        "Observed and fitted incidence",
        "The Aalen-Johansen estimate with 95% limits, and what the winning model expects of it from time 0. If "
        "censoring depends on the marker, only the model allows for it.",
        detail=True,
    ),
    Item(
        "baseline",
        "figure",
        "The baseline hazard",
        "For a typical patient under the winning model, with a pointwise 95% band.",
        detail=True,
    ),
    Item(
        "index",
        "table",
        "Index of the numbered tables and figures",
        "Paths are within this cohort's folder. Tables also come as .md and .tex, and figures as .pdf.",
        reported=False,
    ),
)
