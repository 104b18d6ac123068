"""Cross-validation by patient."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.errors import ConvergenceWarning, first_few, warn
from dynrisk.prediction.predictor import Times
from dynrisk.scoring.folds import hold_out, learner
from dynrisk.scoring.predictions import check_models
from dynrisk.scoring.scores import Scores, Settings, score_cells
from dynrisk.scoring.stack import Stack


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Scores):
    """The scores of the pooled held-out risks, and how they came about.

    Attributes
    ----------
    risks
        By model, the held-out predictions as `score` takes them, with their `repeat` and `fold`.
    folds
        model, repeat, fold, n_learning, n_held_out, status (ok, not converged, failed), message.
    """

    risks: dict[str, pd.DataFrame]
    folds: pd.DataFrame


def cross_validate(
    models: Mapping[str, Any],
    cohort: Cohort,
    *,
    landmarks: Times,
    horizons: Times,
    folds: int = 5,
    repeats: int = 1,
    seed: int | None = 1,
    interval: float | None = 0.95,
    groups: int | None = None,
    thresholds: Times | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> CrossValidation:
    """Fit each model without each fold, predict that fold, and score the pooled risks as `score` does.

    A model that gives no risk in some fold is not scored in that cell, since leaving out its failures would
    flatter it; the other models stand. A fit that did not converge is scored. Both are warned of and listed
    in `.folds`. The intervals leave out the variation from fitting the models and drawing the folds.

    Parameters
    ----------
    models
        By name, anything with `.fit(cohort)`, or a function from a cohort to a fitted model, such as
        `lambda c: model.sample(c, seed=1)`. It is called from several threads at once.
    cohort
        The patients to deal into folds.
    landmarks, horizons
        Every pair of them is scored, for every cause.
    folds, repeats, seed
        The patients are dealt into `folds` anew for each repeat, and the repeats' scores are averaged.
    interval, groups, thresholds
        As in `score`.
    cores, progress
        The most cores to use, and whether to show a bar.

    Returns
    -------
    CrossValidation
        The tables of `score`, with `.risks` and `.folds`.

    Examples
    --------
    >>> import dynrisk as dr
    >>> x = pd.Series(range(200))
    >>> table = pd.DataFrame({"id": x, "time": 0, "y": x % 10, "event_time": 12 - x % 10 + x % 7, "status": 1})
    >>> cells = {"landmarks": 0, "horizons": 8}
    >>> models = {"naive": dr.NaiveLandmark("y", **cells)}
    >>> result = cross_validate(models, dr.Cohort(table, censored=[]), repeats=2, **cells)
    >>> len(result.folds), bool(result.metrics.set_index("metric").estimate["ipa"] > 0)
    (10, True)
    """
    check_models(models, cohort)
    settings = Settings.of(interval, groups, thresholds)
    learners = {
        name: partial(model.fit, limits=False, progress=False) if isinstance(model, Stack) else learner(name, model)
        for name, model in models.items()
    }
    held_out = hold_out(learners, cohort, landmarks, horizons, folds, repeats, seed, cores, progress)
    _warn_of(held_out.report)
    scores = score_cells(held_out.risks, held_out.cells, cohort, settings, held_out.failed)
    return CrossValidation(**vars(scores), risks=held_out.tables, folds=held_out.report)


def _warn_of(report: pd.DataFrame) -> None:
    trouble = report["status"] != "ok"
    if trouble.any():
        places = (f"{r.model} fold {r.fold} {r.status}" for r in report[trouble].itertuples())
        warn(
            f"{first_few(places)}; see .folds. {report['message'][trouble].iloc[0]}".strip(),
            ConvergenceWarning,
        )
    if len(warned := report[~trouble & (report["message"] != "")]):
        warn(f"{len(warned)} of {len(report)} fits gave warnings; see .folds. The first: {warned['message'].iloc[0]}")
