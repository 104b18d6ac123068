"""Cross-validation by patient."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from dynrisk.arguments import finite_numbers, whole_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.errors import ConvergenceWarning, InputError, first_few, warn, warning_collector
from dynrisk.io.columns import locate
from dynrisk.landmark.model import LandmarkModel
from dynrisk.prediction.predictor import Predictor, Times
from dynrisk.runtime import in_threads
from dynrisk.scoring.predictions import COLUMNS, Cell, risks_by_cell
from dynrisk.scoring.scores import Scores, check_arguments, score_cells

Learner = Callable[[Cohort], Predictor]


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Scores):
    """The scores of the pooled held-out risks, and how they came about.

    Attributes
    ----------
    risks
        By model, the held-out predictions as `score` takes them, with each patient's `fold`.
    folds
        model, fold, n_learning, n_held_out, status (ok, not converged, failed), message.
    """

    risks: dict[str, pd.DataFrame]
    folds: pd.DataFrame


@dataclass
class _Run:
    """One model in one fold."""

    model: str
    fold: int
    status: str = "ok"
    messages: list[str] = field(default_factory=list)
    tables: list[pd.DataFrame] = field(default_factory=list)
    error: Exception | None = None

    def note(self, message: str, category: type[Warning]) -> None:
        """Record a warning."""
        self.messages.append(message)
        if issubclass(category, ConvergenceWarning) and self.status == "ok":
            self.status = "not converged"

    @contextmanager
    def surviving(self) -> Iterator[None]:
        """Record an error rather than raise it, so that one bad fold does not cost all the others."""
        try:
            yield
        except Exception as error:
            self.status, self.error = "failed", error
            self.messages.append(f"{type(error).__name__}: {error}")


def assign_folds(cohort: Cohort, folds: int, seed: int | None) -> np.ndarray:
    """Each patient's fold, from 1. Patients are shuffled and dealt by cause, to balance the events."""
    order = np.random.default_rng(seed).permutation(len(cohort))
    order = order[np.argsort(cohort.cause[order], kind="stable")]
    return np.argsort(order) % folds + 1


def cross_validate(
    models: Mapping[str, Any],
    cohort: Cohort,
    *,
    landmarks: Times,
    horizons: Times,
    folds: int = 5,
    seed: int | None = 1,
    interval: float | None = 0.95,
    groups: int = 10,
    cores: int | None = None,
    progress: bool = True,
) -> CrossValidation:
    """Fit each model without each fold, predict that fold, and score the pooled risks as `score` does.

    A model is anything with `.fit(cohort)`, or a function from a cohort to a fitted model, such as
    `lambda c: model.sample(c, seed=1)`. It is called from several threads at once, on up to `cores` cores.

    A model that gives no risk in some fold is not scored in that cell, since leaving out its failures would
    flatter it; the other models stand. A fit that did not converge is scored. Both are warned of and listed
    in `.folds`. The intervals leave out the variation from fitting the models and drawing the folds.
    """
    check_arguments(models, cohort, interval, groups)
    learners = {name: _learner(name, model) for name, model in models.items()}
    starts = np.unique(finite_numbers(landmarks, "landmarks"))
    windows = np.unique(finite_numbers(horizons, "horizons"))
    if starts[0] >= cohort.follow_up:
        raise InputError(f"Nobody is at risk at landmarks {landmarks!r}: follow-up ends at {cohort.follow_up:.6g}.")
    fold = assign_folds(cohort, whole_number(folds, "folds", 2, len(cohort)), seed)
    runs = [_Run(name, k) for name in learners for k in range(1, folds + 1)]

    def work(run: _Run) -> None:
        with run.surviving():
            fitted = learners[run.model](cohort.subset(fold != run.fold))
            if not getattr(fitted, "converged", True):
                run.status = "not converged"
            for landmark in starts.tolist():
                if (held_out := (fold == run.fold) & cohort.outcomes.at_risk(landmark)).any():
                    with run.surviving():
                        risks = fitted.predict(cohort.subset(held_out), landmark, windows, interval=None)
                        run.tables.append(risks.assign(fold=run.fold))

    _run_all(work, runs, cores, progress)
    if not any(run.tables for run in runs):
        first = next(run for run in runs if run.error)
        raise InputError(f"Every fold failed. {first.model!r} gave {first.messages[-1]}") from first.error
    report = pd.DataFrame(
        [
            (
                r.model,
                r.fold,
                (fold != r.fold).sum(),
                (fold == r.fold).sum(),
                r.status,
                " ".join(dict.fromkeys(r.messages)),
            )
            for r in runs
        ],
        columns=["model", "fold", "n_learning", "n_held_out", "status", "message"],
    )
    _warn_of(report)
    tables = {name: _pooled([t for run in runs if run.model == name for t in run.tables]) for name in learners}
    risks = {name: risks_by_cell(name, table, cohort) for name, table in tables.items()}
    cells = [Cell(k + 1, s, w) for k in range(len(cohort.causes)) for s in starts.tolist() for w in windows.tolist()]
    failed = {
        (name, cell): reason for name in learners for cell, reason in _failures(tables[name], risks[name], cohort, fold)
    }
    return CrossValidation(
        **vars(score_cells(risks, cells, cohort, interval, groups, failed)), risks=tables, folds=report
    )


def _learner(name: str, model: Any) -> Learner:
    if isinstance(model, LandmarkModel):
        return partial(model.fit, draws=0)  # scores need no intervals
    learner = getattr(model, "fit", model)
    if not callable(learner):
        raise InputError(
            f"{name!r} is a {type(model).__name__}, which cannot be fitted again in each fold. "
            "Give the unfitted model, or a function such as lambda cohort: model.sample(cohort)."
        )
    return learner


def _run_all(work: Callable[[_Run], None], runs: list[_Run], cores: int | None, progress: bool) -> None:
    """Do the runs on threads, and file each warning under the run that gave it."""
    stray: list[tuple[str, type[Warning]]] = []

    def file_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if (collect := warning_collector.get()) is None:
            stray.append((str(message), category))
        else:
            collect(str(message), category)

    def start(run: _Run) -> None:
        warning_collector.set(run.note)
        work(run)

    # The filters are for the warnings of users' own models. They belong to the whole process, so no thread sets them.
    # BLAS keeps to one thread, so that its sums do not depend on the cores.
    with warnings.catch_warnings(), threadpool_limits(1, "blas"):
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = file_warning
        in_threads(start, runs, cores, "Cross-validating" if progress else "")
    for message, category in dict.fromkeys(stray):
        warn(message, category)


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


def _pooled(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame(columns=[*COLUMNS, "n_visits", "fold"])
    return pd.concat(tables, ignore_index=True)


def _failures(
    table: pd.DataFrame, risks: dict[Cell, np.ndarray], cohort: Cohort, fold: np.ndarray
) -> Iterator[tuple[Cell, str]]:
    """The cells in which a model lacks a risk other than that of a patient with no visit yet."""
    unseen = table[table["n_visits"] == 0]
    for cell, risk in risks.items():
        lacking = np.isnan(risk) & cohort.outcomes.at_risk(cell.landmark)
        lacking[locate(unseen["id"][unseen["landmark"] == cell.landmark], cohort.ids)] = False
        if lacking.any():
            yield cell, f"no risks in fold {first_few(np.unique(fold[lacking]))}"
