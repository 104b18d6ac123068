"""Held-out risks: each model fitted without each fold of patients, and asked about that fold."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from dynrisk.arguments import finite_numbers, whole_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.errors import ConvergenceWarning, InputError, first_few, warn, warning_collector
from dynrisk.io.columns import locate
from dynrisk.joint.model import JointModel
from dynrisk.landmark.model import LandmarkModel
from dynrisk.prediction.predictor import Predictor, Times
from dynrisk.runtime import in_threads
from dynrisk.scoring.predictions import COLUMNS, MOST_CELLS, MOST_REPEATS, Target, risks_by_cell
from dynrisk.scoring.risk_sets import require_known_outcomes

Learner = Callable[[Cohort], Predictor]
_REPORT = ["model", "repeat", "fold", "n_learning", "n_held_out", "status", "message"]


class HeldOut(NamedTuple):
    """By model, the `tables` from `predict` and the same `risks` as arrays (repeats, patients) by cell.

    `failed` says why a model cannot be judged in a cell, and `report` how each fit went.
    """

    cells: list[Target]
    tables: dict[str, pd.DataFrame]
    risks: dict[str, dict[Target, np.ndarray]]
    failed: dict[tuple[str, Target], str]
    report: pd.DataFrame


@dataclass
class _Run:
    """One model in one fold."""

    model: str
    repeat: int
    fold: int
    n_held_out: int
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


def learner(name: str, model: Any, limits: bool = False) -> Learner:
    """What fits a model. Without `limits`, a landmark model skips the draws behind its intervals."""
    if isinstance(model, LandmarkModel) and not limits:
        return partial(model.fit, draws=0)
    if isinstance(model, JointModel):
        return partial(model.fit, progress=False)  # the folds have one bar
    fit = getattr(model, "fit", model)
    if not callable(fit):
        raise InputError(
            f"{name!r} is a {type(model).__name__}, which cannot be fitted again in each fold. "
            "Give the unfitted model, or a function such as lambda cohort: model.sample(cohort)."
        )
    return fit


def assign_folds(cohort: Cohort, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each patient's fold, from 1. Patients are shuffled and dealt by cause, to balance the events."""
    order = rng.permutation(len(cohort))
    order = order[np.argsort(cohort.outcomes.cause[order], kind="stable")]
    return np.argsort(order) % folds + 1


def hold_out(
    learners: Mapping[str, Learner],
    cohort: Cohort,
    landmarks: Times,
    horizons: Times,
    folds: int,
    repeats: int,
    seed: int | None,
    cores: int | None,
    progress: bool,
) -> HeldOut:
    """Every patient's risks from models that never saw them. In a fold, all learners get the same `Cohort` object."""
    starts = np.unique(finite_numbers(landmarks, "landmarks")).tolist()
    windows = np.unique(finite_numbers(horizons, "horizons")).tolist()
    if (count := len(cohort.causes) * len(starts) * len(windows)) > MOST_CELLS:
        raise InputError(f"The causes, landmarks and horizons make {count:,} cells; the most is {MOST_CELLS:,}.")
    cells = [Target(k + 1, s, w) for k in range(len(cohort.causes)) for s in starts for w in windows]
    outcomes = cohort.outcomes
    at_risk = {landmark: outcomes.at_risk(landmark) for landmark in starts}
    if not np.any(list(at_risk.values())):
        raise InputError(
            f"Nobody is at risk at landmarks {landmarks!r}: follow-up runs from {outcomes.entry.min():.6g} "
            f"to {outcomes.stop.max():.6g}."
        )
    require_known_outcomes(outcomes, cells)
    whole_number(folds, "folds", 2, len(cohort))
    whole_number(repeats, "repeats", 1, MOST_REPEATS)
    rng = np.random.default_rng(seed)
    assigned = np.array([assign_folds(cohort, folds, rng) for _ in range(repeats)])

    def work(split: tuple[int, int]) -> list[_Run]:
        repeat, fold = split
        held_out = assigned[repeat - 1] == fold
        learning = cohort.subset(~held_out)
        asked = {s: cohort.subset(held_out & among) for s, among in at_risk.items() if (held_out & among).any()}
        runs = [_Run(name, repeat, fold, int(held_out.sum())) for name in learners]
        for run in runs:
            warning_collector.set(run.note)
            with run.surviving():
                fitted = learners[run.model](learning)
                if not getattr(fitted, "converged", True):
                    run.status = "not converged"
                for landmark, patients in asked.items():
                    with run.surviving():
                        risks = fitted.predict(patients, landmark, windows, interval=None)
                        run.tables.append(risks.assign(repeat=repeat, fold=fold))
        return runs

    splits = [(repeat + 1, fold + 1) for repeat in range(repeats) for fold in range(folds)]
    with _warnings_filed_by_run():
        by_split = in_threads(work, splits, cores, "Cross-validating" if progress else "")
    by_model = dict(zip(learners, zip(*by_split)))
    runs = [run for own in by_model.values() for run in own]
    if not any(run.tables for run in runs):
        first = next(run for run in runs if run.error)
        raise InputError(f"Every fold failed. {first.model!r} gave {first.messages[-1]}") from first.error
    report = [
        (
            r.model,
            r.repeat,
            r.fold,
            len(cohort) - r.n_held_out,
            r.n_held_out,
            r.status,
            " ".join(dict.fromkeys(r.messages)),
        )
        for r in runs
    ]
    tables = {name: _pooled([table for run in own for table in run.tables]) for name, own in by_model.items()}
    risks = {name: risks_by_cell(name, table, cohort, repeats) for name, table in tables.items()}
    failed = {}
    for name, table in tables.items():
        unseen = table[table["n_visits"] == 0]
        for landmark in starts:
            # A patient with no visit yet may lack a risk through no fault of the model.
            expected = at_risk[landmark].copy()
            expected[locate(unseen["id"][unseen["landmark"] == landmark], cohort.ids)] = False
            for cell in (cell for cell in cells if cell.landmark == landmark):
                given = ~np.isnan(risks[name].get(cell, np.full(assigned.shape, np.nan)))
                if reason := _folds_without_risks(assigned[:, expected], given[:, expected]):
                    failed[name, cell] = reason
    return HeldOut(cells, tables, risks, failed, pd.DataFrame(report, columns=_REPORT))


@contextmanager
def _warnings_filed_by_run() -> Iterator[None]:
    """Send the warnings of users' own models to the run that gave them, as the library's go."""
    if warning_collector.get() is not None:  # a stack within a fold: filters belong to the process, and are set
        yield
        return
    stray: list[tuple[str, type[Warning]]] = []

    def file_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if (collect := warning_collector.get()) is None:
            stray.append((str(message), category))
        else:
            collect(str(message), category)

    # BLAS keeps to one thread, so that its sums do not depend on the cores.
    with warnings.catch_warnings(), threadpool_limits(1, "blas"):
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = file_warning
        yield
    for message, category in dict.fromkeys(stray):
        warn(message, category)


def _pooled(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame(columns=[*COLUMNS, "n_visits", "repeat", "fold"])
    return pd.concat(tables, ignore_index=True)


def _folds_without_risks(assigned: np.ndarray, given: np.ndarray) -> str:
    """Which folds have no risk at all, or empty text. Both arrays are (repeats, patients)."""
    places = [
        f"{fold} of repeat {repeat}" if len(assigned) > 1 else fold
        for repeat, (folds, has_risk) in enumerate(zip(assigned, given), start=1)
        for fold in np.setdiff1d(folds, folds[has_risk])
    ]
    return f"no risks in fold {first_few(places)}" if places else ""
