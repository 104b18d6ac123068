"""Running replicates of a scenario, and scoring each against the true risks of the validation subjects."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.errors import InputError, first_few
from dynrisk.io.storage import atomic
from dynrisk.scoring.metrics import auc
from dynrisk.simulation.scenarios import Scenario
from dynrisk.study.simulation.estimators import SLIDES_METHODS, Predictions, predict_all

SCORES = ("msep", "auc", "expected_auc", "relative_bias", "coverage", "interval_length")
"""One replicate's scores in one cell. The last three are over subjects, and serve only for Monte Carlo errors."""
TOTALS = ("error", "covered", "length")
UNIT = 2.0**-36
"""Totals are whole multiples of this, so that they are the same in whatever order replicates are added."""


def outcomes(cohort: Cohort, landmark: float, horizons: Sequence[float]) -> np.ndarray:
    """Whether each subject at risk has each cause within each window: shape (subjects, causes, horizons)."""
    at_risk = cohort.event_time > landmark
    time, cause = cohort.event_time[at_risk, None, None], cohort.cause[at_risk, None, None]
    return (cause == np.arange(1, len(cohort.causes) + 1)[:, None]) & (time <= landmark + np.array(horizons))


@dataclass(frozen=True)
class Validation:
    """By landmark: the subjects at risk, and their true risks and outcomes (subjects, causes, horizons)."""

    histories: list[Histories]
    risks: list[np.ndarray]
    outcomes: list[np.ndarray]

    @classmethod
    def of(cls, scenario: Scenario) -> "Validation":
        """Draw the scenario's fixed validation set. The true risk is the marginal one, at the true parameters."""
        cohort, horizons = scenario.validation_cohort(), scenario.protocol.horizons
        everyone, result = scenario.truth.inputs.read(cohort), cls([], [], [])
        for landmark in scenario.protocol.landmarks:
            if not (at_risk := cohort.event_time > landmark).any():
                raise InputError(f"No validation subject of {scenario.name} is at risk at {landmark:g}.")
            result.histories.append(histories := everyone.until(landmark).take(at_risk))
            result.risks.append(scenario.truth.risks(histories, landmark, np.array(horizons, float), None, 0).value)
            result.outcomes.append(outcomes(cohort, landmark, horizons))
        return result


@dataclass(frozen=True)
class Results:
    """Some replicates of one scenario. A cell's axes are (landmarks, causes, horizons).

    The last four have a row for each validation subject at each landmark. `totals` are sums over the replicates
    whose fit was sound, in `UNIT`s; they have no rows where the scenario asks for no intervals.
    """

    replicate: np.ndarray  # (replicates)
    at_risk: np.ndarray  # in the learning cohort (replicates, landmarks)
    events: np.ndarray  # (replicates, *cell)
    flags: np.ndarray  # empty text for a sound fit (replicates, methods, *cell)
    scores: np.ndarray  # of failed fits too, where they predict (replicates, methods, *cell, SCORES)
    subject: np.ndarray  # (rows)
    landmark: np.ndarray  # its place among the landmarks (rows)
    true_risk: np.ndarray  # (rows, causes, horizons)
    totals: np.ndarray  # (the slides' methods, rows, causes, horizons, TOTALS)

    @classmethod
    def combine(cls, parts: Iterable["Results"]) -> "Results":
        """Pool batches. The result is the same however the replicates were divided or ordered."""
        batches = list(parts)
        first, numbers = batches[0], np.concatenate([batch.replicate for batch in batches])
        distinct, order, counts = np.unique(numbers, return_index=True, return_counts=True)
        if (counts > 1).any():
            raise InputError(f"Replicates {first_few(distinct[counts > 1])} are in more than one batch.")
        # The slack lets batches come from different processors.
        if not all(
            batch.true_risk.shape == first.true_risk.shape and np.allclose(batch.true_risk, first.true_risk, atol=1e-4)
            for batch in batches
        ):
            raise InputError("These batches come from different scenarios or validation sets.")
        stacked = {
            name: np.concatenate([getattr(batch, name) for batch in batches])[order]
            for name in ("replicate", "at_risk", "events", "flags", "scores")
        }
        totals = sum((batch.totals for batch in batches[1:]), first.totals)
        return cls(**stacked, subject=first.subject, landmark=first.landmark, true_risk=first.true_risk, totals=totals)

    def score(self, name: str) -> np.ndarray:
        """One of `SCORES`: shape (replicates, methods, *cell)."""
        return self.scores[..., SCORES.index(name)]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the arrays, compressed."""
        with atomic(path) as temporary, temporary.open("wb") as file:
            np.savez_compressed(file, **{field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Results":
        """Read what `save` wrote."""
        with np.load(path) as arrays:
            return cls(**arrays)


def _score(found: Predictions, true: np.ndarray, happened: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores (causes, horizons, SCORES), and what each subject adds to the totals.

    MSEP = 1000 x the mean of (estimated - true risk)^2. The expected AUC counts each subject as a case with their
    true risk and as a control with the rest, which removes the luck of one validation set's few events.
    """
    risk, lower, upper = found.estimate
    error, covered, length = risk - true, (lower <= true) & (true <= upper), upper - lower
    aucs = np.empty((2, *true.shape[1:]))
    for k, w in np.ndindex(true.shape[1:]):
        aucs[:, k, w] = [auc(risk[:, k, w], case[:, k, w], 1 - case[:, k, w]) for case in (happened, true)]
    share = np.where(np.isnan(length), np.nan, covered).mean(axis=0)
    typical = np.median([error / np.maximum(true, 1e-300), length], axis=1)
    scores = np.stack([1000 * (error**2).mean(axis=0), *aucs, typical[0], share, typical[1]], axis=-1)
    terms = np.where((found.flags == "")[..., None], np.stack([error, covered, length], axis=-1), 0.0)
    return scores, np.rint(np.nan_to_num(terms) / UNIT).astype(np.int64)


def run_replicate(scenario: Scenario, validation: Validation, replicate: int) -> Results:
    """Draw one learning cohort, fit the estimators and score their predictions."""
    cohort, protocol = scenario.learning_cohort(replicate), scenario.protocol
    predictions = predict_all(scenario, replicate, cohort, validation.histories)
    scored = [list(map(_score, method, validation.risks, validation.outcomes)) for method in predictions]
    totals = np.array([np.concatenate([terms for _, terms in method]) for method in scored[: len(SLIDES_METHODS)]])
    seen = [outcomes(cohort, landmark, protocol.horizons) for landmark in protocol.landmarks]
    return Results(
        replicate=np.array([replicate]),
        at_risk=np.array([[len(each) for each in seen]]),
        events=np.array([[each.sum(axis=0) for each in seen]]),
        flags=np.array([[[found.flags for found in method] for method in predictions]]).astype(str),
        scores=np.array([[[scores for scores, _ in method] for method in scored]]),
        subject=np.concatenate([histories.ids for histories in validation.histories]).astype(int),
        landmark=np.repeat(np.arange(len(seen)), [len(histories) for histories in validation.histories]),
        true_risk=np.concatenate(validation.risks),
        totals=totals if scenario.intervals else totals[:, :0].copy(),
    )


def run_replicates(scenario: Scenario, numbers: Iterable[int]) -> Results:
    """A batch of replicates, by their numbers from 1."""
    if not (chosen := list(numbers)) or min(chosen) < 1:
        raise InputError(f"Replicates are numbered from 1, and a batch needs at least one; not {chosen}.")
    validation = Validation.of(scenario)
    return Results.combine(run_replicate(scenario, validation, number) for number in chosen)
