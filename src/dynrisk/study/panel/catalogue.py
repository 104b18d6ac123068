"""The panel stage's summaries, tables and figures."""

from dynrisk.study.items import Item
from dynrisk.study.validation import catalogue as validation

TITLE = "A panel of markers"
QUESTION = "Do further markers improve the predictions?"
INTRODUCTION = (
    "Joint models with different markers are fitted by maximum likelihood and cross-validated on the same folds. "
    "Each is set against the first, the reference. The scores are those of the first cause."
)
TERMS = {name: validation.TERMS[name] for name in ("AUC", "Brier score", "IPA")}
SUMMARIES = ("metrics", "differences", "folds")

_LIMITS = "The 95% limits are paired by patient, and leave out the variation from fitting the models."
ITEMS = (
    Item(
        "ranking",
        "table",
        "What each model adds to the reference",
        "Means over the windows. A model is clearly better or worse in a window if the 95% limits of its paired "
        "difference in Brier score exclude 0. The last column counts the same for the AUC.",
    ),
    Item("gains", "figure", "Gains over the reference in each window", _LIMITS),
    Item("scores", "table", "Cross-validated scores in each window", "With 95% limits.", detail=True),
    Item("differences", "table", "Paired differences from the reference", _LIMITS, detail=True),
    Item("folds", "table", "How the folds went", "Everything is learnt again in each fold.", detail=True),
)
