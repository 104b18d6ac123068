"""The validation stage's summaries, tables and figures."""

from dynrisk.study.items import Item

TITLE = "Validation"
INTRODUCTION = (
    "The slides' comparison of joint and landmark models, made by cross-validation on a cohort, where the true risks "
    "are unknown."
)
SUMMARIES = ("metrics", "differences", "calibration", "folds")

ITEMS = (
    Item(
        "scores",
        "table",
        "Cross-validated scores",
        "Held-out risks of all folds, scored on one risk set with censoring weights; 95% limits in brackets. "
        "s is the landmark and w the horizon. Competing events are controls. "
        "A blank means that the model gave no risk in some fold.",
    ),
    Item(
        "differences",
        "table",
        "Paired differences from the joint model",
        "Each model less the joint model, with 95% limits. A higher AUC and a lower Brier score are better.",
    ),
    Item("scores_by_landmark", "figure", "AUC and Brier score by landmark", "At the longest horizon, with 95% limits."),
    Item(
        "calibration",
        "figure",
        "Calibration",
        "Observed incidence against mean held-out risk in fifths of risk, with 95% limits. Each panel is a "
        "cause, and the window from a landmark.",
    ),
    Item(
        "folds",
        "table",
        "How the folds went",
        "Folds go by patient, and everything is learnt again in each. A landmark model counts as not converged if "
        "any one of its cells is flagged; its other cells stand.",
    ),
)
