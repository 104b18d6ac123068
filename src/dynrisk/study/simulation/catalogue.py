"""The simulation stage's summaries, batches, tables and figures."""

from dynrisk.study.items import Item

TITLE = "The simulation study"
INTRODUCTION = (
    "Joint and landmark models are fitted to replicates from a known joint model, and judged against the true risks "
    "of one validation set. The slides never printed their true values, so these are inferred from the authors' "
    "example data and calibrated to the slides' counts. MSEP is the mean squared error of the predicted risks, s "
    "the landmark and w the horizon."
)
SOURCE = "simulated data"
SUMMARIES = {
    "summarise": ("scenarios", "summary", "differences", "subjects", "subject_boxes", "counts", "failures"),
    "illustrate": ("association", "trajectories", "example_patient"),
}


def batch_names(replicates: int, size: int) -> list[str]:
    """`1-25`, `26-50` and so on. A larger study starts with a smaller one's whole batches."""
    return [f"{first}-{min(first + size - 1, replicates)}" for first in range(1, replicates + 1, size)]


_BOXES = "Boxes hold the quartiles, and whiskers reach 5% and 95%."
_DIFFERENCES = (
    "The marginal joint estimator's MSEP x 1000 less each other method's, over replicates; below 0 the joint model "
    f"is better. Failed fits are included. {_BOXES} The axis is linear within 1 and logarithmic beyond."
)
_AUC = (
    "The mean AUC, give or take two Monte Carlo errors. Each validation subject counts as a case by their true risk; "
    "the table of accuracy also has the AUC for their own outcomes."
)
_SUBJECTS = f"Over the validation subjects, each averaged over the replicates whose fit was sound. {_BOXES}"

ITEMS = (
    Item(
        "conclusions",
        "table",
        "The slides' conclusions, and this run's",
        "Each is tested in every cell of recurrence, against the landmark model with the lowest MSEP there. It agrees "
        "if it holds in three quarters of the cells, is undecided if Monte Carlo error could explain the shortfall, "
        "and otherwise partly agrees in half. The slides print no true parameters, so a misspecification here may be "
        "stronger or weaker than theirs.",
        "Slides, discussion",
    ),
    Item(
        "counts",
        "table",
        "Subjects at risk and events",
        "Means over the replicates. The slides' counts are in brackets; the scenarios were calibrated to them.",
        "Slides, each scenario",
    ),
    Item("msep", "figure", "Differences in prediction error", _DIFFERENCES, "Slides, each scenario"),
    Item("msep_competing", "figure", "Differences in prediction error for the competing causes", _DIFFERENCES),
    Item(
        "accuracy",
        "table",
        "Prediction error and AUC",
        "Means over the sound fits; MSEP is times 1000. Brackets hold the MSEP with failed fits included, where there "
        "were any. The AUC is for the validation subjects' own outcomes, and is blank where none had the event.",
    ),
    Item(
        "failures",
        "table",
        "Failed fits",
        "The replicates in which a cell had no events, a coefficient diverged or a fit did not converge.",
    ),
    Item("auc", "figure", "Discrimination", _AUC, "Slides, discussion"),
    Item("auc_competing", "figure", "Discrimination for the competing causes", _AUC),
    Item(
        "relative_bias",
        "figure",
        "Relative bias",
        f"{_SUBJECTS} It is a fraction, on an axis that is linear within 0.1 and logarithmic beyond.",
        "Slides, relative bias",
    ),
    Item("coverage", "figure", "Coverage of the intervals", _SUBJECTS, "Slides, coverage rates"),
    Item("interval_length", "figure", "Length of the intervals", _SUBJECTS, "Slides, discussion"),
    Item("intervals", "table", "Bias, coverage and interval length", "Medians over the validation subjects."),
    Item(
        "association",
        "figure",
        "The true and the estimated association",
        "The first replicate. The generating coefficients change with time, and the fitted ones are constant.",
        "Slides, violation of proportional hazards",
    ),
    Item(
        "trajectories",
        "figure",
        "True and fitted trajectories",
        "The first replicate, for a subject with mean covariates, random effects of 0 and no measurement error. Each "
        "model sees the visits up to the landmark. The two-stage models read their line at the diamond, and the naive "
        "model reads the last visit.",
        "Slides, cases A and B",
    ),
    Item(
        "example_patient",
        "figure",
        "One patient's predictions",
        "A validation subject of the first scenario, under the first replicate's joint model: the visits so far, and "
        "each cause's cumulative incidence with a 95% band for the uncertainty in the parameters.",
        "Slides, opening example",
    ),
)
