"""The validation stage's summaries, tables and figures."""

from dynrisk.study.items import Item

TITLE = "Validation"
QUESTION = "How well do the models predict for patients whom they have not seen?"
INTRODUCTION = (
    "Joint and landmark models are compared by cross-validation: each patient's risk comes from models fitted without "
    "them. A risk runs over a window, from a landmark to a horizon later."
)
TERMS = {
    "AUC": "the chance that a patient who had the event in the window has the higher risk than one who did not.",
    "Brier score": "the mean squared difference between the risk and the outcome. Lower is better.",
    "IPA": "index of prediction accuracy: the share of the Brier score of having no model that a model removes.",
    "Calibration slope": "1 if the risks are as spread as they should be, and below 1 if they are too extreme.",
    "Net benefit": "events found per patient, less false alarms weighted by the odds of the risk at which one acts.",
}
SUMMARIES = ("metrics", "differences", "calibration", "calibration_curve", "net_benefit", "folds", "specifications")

ITEMS = (
    Item(
        "overview",
        "table",
        "The models' scores, over all windows",
        "Means for the first cause, over the windows in which every scored model gave risks. A model is clearly better "
        "or worse than the joint model in a window if the 95% limits of their difference in Brier score exclude 0.",
    ),
    Item(
        "scores_by_landmark",
        "figure",
        "AUC and IPA by landmark",
        "At the longest horizon, with 95% limits.",
        detail=True,
    ),
    Item(
        "calibration",
        "figure",
        "Calibration",
        "The first cause's incidence against held-out risk, in groups and as a curve, with 95% limits at the "
        "longest horizon. On the dashed line the risks are right.",
    ),
    Item(
        "decision_curves",
        "figure",
        "Net benefit of acting on the risks",
        "For the first cause, at the longest horizon. Higher is better.",
    ),
    Item(
        "scores",
        "table",
        "Cross-validated scores in each window",
        "Held-out risks of all folds, scored on one risk set with censoring weights; 95% limits in brackets. "
        "Competing events are controls. A blank means that the model gave no risk in some fold.",
        detail=True,
    ),
    Item(
        "calibration_scores",
        "table",
        "Calibration in each window",
        "Ideally the first two are 1, and the integrated calibration index (ICI), which is the mean distance between "
        "predicted and observed risk, is 0. Brackets hold 95% limits.",
        detail=True,
    ),
    Item(
        "differences",
        "table",
        "Paired differences from the joint model",
        "Each model less the joint model, with 95% limits. A higher AUC and a lower Brier score are better.",
        detail=True,
    ),
    Item(
        "folds",
        "table",
        "How the folds went",
        "Folds go by patient, and everything is learnt again in each. A landmark model counts as not converged if "
        "any one of its cells is flagged; its other cells stand. The CSV file has each fold's whole message.",
        detail=True,
    ),
)
