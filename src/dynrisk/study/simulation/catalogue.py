"""The simulation stage's summaries, batches, tables and figures."""

from dynrisk.study.items import Item

TITLE = "Joint or landmark models"
QUESTION = "Do joint or landmark models predict better, when the truth is known?"
INTRODUCTION = (
    "Each method is fitted to many cohorts (replicates) drawn from a known joint model, and judged against the true "
    "risks of validation subjects. Each scenario makes the fitted models wrong in one way, or in none."
)
ORIGIN = (
    "This repeats the study in the slides of Ferrer, Putter and Proust-Lima (2017), which they later published as a "
    "paper (2019). The slides do not print the true values, so these are inferred from the authors' example data and "
    "calibrated to the slides' counts."
)
SOURCES = (
    "Ferrer L, Putter H, Proust-Lima C (2017). Individual dynamic predictions using landmarking and joint modelling: "
    "validation of estimators and robustness assessment. Slides, Journées GDR/SFB, Bordeaux, 5 October 2017.",
    "Ferrer L, Putter H, Proust-Lima C (2019). Individual dynamic predictions using landmarking and joint modelling: "
    "validation of estimators and robustness assessment. Statistical Methods in Medical Research 28(12):3649-3666. "
    "doi:10.1177/0962280218811837.",
)
TERMS = {
    "Cell": "one landmark, from which the risk is predicted, and one horizon, which is how far ahead.",
    "MSEP": "the mean squared error of the predicted risks, times 1000. Lower is better.",
    "Realised AUC": "the chance that a subject who had the event has the higher predicted risk than one who did not.",
    "Expected AUC": "the same, with each subject counted as a case by their true risk. It has less luck in it.",
}
SOURCE = "simulated data"
SUMMARIES = {
    "summarise": (
        *("scenarios", "summary", "differences", "subjects", "subject_boxes"),
        *("counts", "failures", "ranking", "sweep"),
    ),
    "illustrate": ("association", "trajectories", "example_patient"),
}


def batch_names(replicates: int, size: int) -> list[str]:
    """`1-25`, `26-50` and so on. A larger study starts with a smaller one's whole batches."""
    return [f"{first}-{min(first + size - 1, replicates)}" for first in range(1, replicates + 1, size)]


_DIFFERENCES = (
    "The joint model's MSEP less each other method's, over replicates, with failed fits included. Boxes hold the "
    "quartiles, and whiskers reach 5% and 95%. The axis is linear within 1 and logarithmic beyond."
)
_AUC = "The mean expected AUC, give or take two Monte Carlo errors. The table of accuracy has the realised AUC."
_SUBJECTS = (
    "Each validation subject's value is their mean over the sound fits. A point is the median subject, and its thick "
    "and thin lines hold 50% and 90% of subjects."
)
_RATIOS = (
    "A method's MSEP for the first cause, as a geometric mean over the cells with failed fits included, divided by the "
    "lowest of that scenario. It is from the replicates that all methods ran"
)
_CONTEST = "A side wins a cell if its MSEP is lower by over two Monte Carlo errors"

ITEMS = (
    Item(
        "winners",
        "table",
        "The winner of each scenario",
        "The winner has the lowest MSEP in the table of ratios, first among the slides' five methods and then among "
        f"all. {_CONTEST}; the table of contests has each cell.",
    ),
    Item("error", "figure", "Which method errs least?", f"{_RATIOS}. Bars are two Monte Carlo errors."),
    Item("ratios", "table", "Ratios to the best method", f"{_RATIOS}. Brackets hold Monte Carlo errors."),
    Item(
        "strength",
        "figure",
        "How wrong must the joint model be for landmarking to win?",
        "One assumed value of a scenario's truth is varied, and the baseline hazards are calibrated again each time. "
        "The table of the sweep has the numbers.",
    ),
    Item(
        "conclusions",
        "table",
        "The slides' conclusions, and this run's",
        "Each is tested in every cell of recurrence, against the landmark model with the lowest MSEP there. It agrees "
        "if it holds in three quarters of the cells, is undecided if Monte Carlo error could explain the shortfall, "
        "and otherwise partly agrees in half. The last column names the table below that prints each cell. A "
        "misspecification here may be stronger or weaker than the slides'.",
        "Slides, discussion",
    ),
    Item(
        "contests",
        "table",
        "Contests: the joint model against the best landmark model",
        f"The ratio is the landmark model's MSEP over the joint model's. {_CONTEST} (in brackets).",
        detail=True,
    ),
    Item("sweep", "table", "Sweep: the same contests as a scenario's truth is varied", f"{_CONTEST}.", detail=True),
    Item(
        "evidence",
        "table",
        "Evidence: each cell of the other tests of the conclusions",
        "Tests are numbered as in the table of conclusions. Values are fractions, and errors are Monte Carlo errors.",
        detail=True,
    ),
    Item(
        "counts",
        "table",
        "Subjects at risk and events",
        "Means over the replicates. The slides' counts are in brackets; the scenarios were calibrated to them.",
        "Slides, each scenario",
        detail=True,
    ),
    Item("msep", "figure", "Where does the joint model err less?", _DIFFERENCES, "Slides, each scenario", detail=True),
    Item(
        "msep_competing",
        "figure",
        "Where does the joint model err less, for the competing causes?",
        _DIFFERENCES,
        detail=True,
    ),
    Item(
        "accuracy",
        "table",
        "Accuracy: MSEP and realised AUC in each cell",
        "Means over the sound fits. Brackets hold the MSEP with failed fits included, where there were any. The AUC is "
        "blank where no subject had the event. The flexible joint model and the stack ran in fewer replicates.",
        detail=True,
    ),
    Item(
        "failures",
        "table",
        "Failed fits",
        "The replicates in which a cell had no events, a coefficient diverged or a fit did not converge.",
        detail=True,
    ),
    Item("auc", "figure", "Which method ranks subjects best?", _AUC, "Slides, discussion", detail=True),
    Item("auc_competing", "figure", "Which method ranks subjects best, for the competing causes?", _AUC, detail=True),
    Item("relative_bias", "figure", "Are the risks biased?", _SUBJECTS, "Slides, relative bias", detail=True),
    Item("coverage", "figure", "Do the intervals hold the true risk?", _SUBJECTS, "Slides, coverage rates"),
    Item("interval_length", "figure", "Whose intervals are shortest?", _SUBJECTS, "Slides, discussion", detail=True),
    Item(
        "intervals", "table", "Bias, coverage and interval length", "Medians over the validation subjects.", detail=True
    ),
    Item(
        "association",
        "figure",
        "What does a constant association miss?",
        "The first replicate. The generating coefficients change with time, and the fitted ones are constant.",
        "Slides, violation of proportional hazards",
        detail=True,
    ),
    Item(
        "trajectories",
        "figure",
        "What does a straight line miss?",
        "The first replicate, for a subject with mean covariates, random effects of 0 and no measurement error. Each "
        "model sees the visits up to the landmark. The two-stage models read their line at the diamond, and the naive "
        "model reads the last visit.",
        "Slides, cases A and B",
        detail=True,
    ),
    Item(
        "example_patient",
        "figure",
        "How do one subject's risks change with new visits?",
        "A validation subject of the first scenario, under the first replicate's joint model: the visits so far, and "
        "each cause's cumulative incidence with a 95% band for the uncertainty in the parameters.",
        "Slides, opening example",
        detail=True,
    ),
)
