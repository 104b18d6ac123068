"""A fitted stack: its members, and the weights of their risks."""

from collections.abc import Mapping
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs
from dynrisk.errors import ConvergenceWarning, InputError, first_few, warn, warning_collector
from dynrisk.prediction.predictor import Estimate, Predictor


@dataclass(frozen=True, eq=False, repr=False)
class StackFit(Predictor):
    """What `Stack` fits. `shares` is (causes, landmarks, horizons, members), and `notes` has a text for each.

    It predicts wherever its members can. Between the fitted cells the weights are interpolated, and beyond them the
    nearest hold. `covariance` is that of each cell's weights.
    """

    models: dict[str, Predictor]
    causes: tuple[str, ...]
    landmarks: tuple[float, ...]
    horizons: tuple[float, ...]
    shares: np.ndarray
    covariance: np.ndarray
    notes: tuple[str, ...]

    def __post_init__(self) -> None:
        shape = (len(self.causes), len(self.landmarks), len(self.horizons), len(self.models))
        if (self.shares.shape, self.covariance.shape, len(self.notes)) != (shape, (*shape, shape[-1]), np.prod(shape)):
            raise InputError("The stack's weights do not match its members and cells.")

    @cached_property
    def inputs(self) -> Inputs:  # type: ignore[override]
        """All that any member reads. A column is a category if any of them takes it as one."""
        each = [model.inputs for model in self.models.values()]
        levels = [item for inputs in each for item in inputs.levels.items()]
        return replace(
            each[0],
            markers=tuple(dict.fromkeys(reading for inputs in each for reading in inputs.markers)),
            levels=dict(levels) | {name: labels for name, labels in levels if labels is not None},
            memory={key: value for inputs in each for key, value in inputs.memory.items()},
            ranges={name: limits for inputs in each for name, limits in inputs.ranges.items()},
            varying=tuple(dict.fromkeys(name for inputs in each for name in inputs.varying)),
        )

    @property
    def start(self) -> float:  # type: ignore[override]
        """The learning cohort's earliest entry."""
        return max(model.start for model in self.models.values())

    @property
    def follow_up(self) -> float:  # type: ignore[override]
        """The learning cohort's largest time."""
        return min(model.follow_up for model in self.models.values())

    @property
    def n_patients(self) -> int | None:
        """The size of the learning cohort, if a member records it."""
        return self._recorded("n_patients")

    @property
    def n_events(self) -> Mapping[str, int] | None:
        """Its events by cause, likewise."""
        return self._recorded("n_events")

    def _recorded(self, name: str) -> Any:
        return next(filter(None, (getattr(model, name, None) for model in self.models.values())), None)

    @property
    def converged(self) -> bool:
        """Whether every member did."""
        return all(getattr(model, "converged", True) for model in self.models.values())

    def weights(self) -> pd.DataFrame:
        """Each member's weight in each cell.

        Returns
        -------
        DataFrame
            cause, landmark, horizon, model, weight, and a `note` that says why a member is left out of a cell.

        Examples
        --------
        >>> naive = dr.NaiveLandmark("y", landmarks=[2], horizons=[3])
        >>> stack = dr.Stack({"joint": model, "naive": naive}, landmarks=[2], horizons=[3], folds=2).fit(cohort)
        >>> stack.weights().weight.sum().round(6).item()
        1.0
        """
        keys = {"cause": self.causes, "landmark": self.landmarks, "horizon": self.horizons, "model": list(self.models)}
        table = pd.MultiIndex.from_product(list(keys.values()), names=list(keys)).to_frame(index=False)
        return table.assign(weight=self.shares.ravel(), note=self.notes)

    def predict(self, *args: Any, **options: Any) -> pd.DataFrame:
        # As any model's, but the note also names a member that has weight but no risk for the patient.
        gaps: list[tuple[Any, float, str]] = []
        table = super().predict(*args, gaps=gaps, **options)
        if gaps:
            names = pd.DataFrame(gaps, columns=["id", "landmark", "model"]).groupby(["id", "landmark"])["model"]
            notes = table.join(names.agg(" or ".join), on=["id", "landmark"])["model"].dropna()
            table.loc[notes.index, "note"] = (table["note"][notes.index] + " No risk from " + notes + ".").str.strip()
        return table

    def risks(
        self,
        histories: Histories,
        landmark: float,
        horizons: np.ndarray,
        interval: float | None = None,
        seed: int | None = 0,
        gaps: list[tuple[Any, float, str]] | None = None,
        **options: Any,
    ) -> Estimate:
        """See `predict`, for whose notes `gaps` gains (id, landmark, member). `inputs` reads the histories."""
        estimates, heard = {}, []

        def ask(name: str, model: Predictor) -> Estimate:
            warning_collector.set(lambda message, category: heard.append((f"In {name!r}: {message}", category)))
            return model.risks(self._as_read_by(model, histories), landmark, horizons, interval, seed, **options)

        for name, model in self.models.items():
            order = [model.causes.index(cause) for cause in self.causes]
            estimates[name] = Estimate(*(part[:, order] for part in copy_context().run(ask, name, model)))
        # A member's warning says whose it is: its risks may be NaN where the stack's are not.
        for message, category in heard:
            warn(message, category)
        if gaps is not None:
            for name, lacking in self._lacking(estimates, landmark, horizons).items():
                gaps += [(patient, landmark, str(name)) for patient in histories.ids[lacking]]
        return self.combine(estimates, landmark, horizons, interval)

    def combine(
        self, estimates: Mapping[str, Estimate], landmark: float, horizons: np.ndarray, interval: float | None = 0.95
    ) -> Estimate:
        """The stack's risks from its members', each of shape (patients, causes, horizons).

        Where a member has no risk for a patient, the others share its weight, with a warning. The members' limits,
        at the level `interval`, are averaged as if their errors were perfectly correlated. The weights' own error
        then widens them in quadrature.
        """
        values = np.stack([np.array(estimates[name]) for name in self.models], axis=-1)
        shares, given = self._at(self.shares, landmark, horizons), ~np.isnan(values[0])
        if np.isnan(shares).any():
            warn(f"At landmark {landmark:g} the stack lacks weights, so some risks are NaN.", ConvergenceWarning)
        for name, lacking in self._lacking(estimates, landmark, horizons).items():
            if lacking.any():
                warn(
                    f"At landmark {landmark:g}, {name!r} has no risk for {lacking.sum()} of {len(lacking)} patients. "
                    "Their risks are those of the stack's other members, or NaN if those have no weight."
                )
        shares = np.where(given, shares, 0)
        total = shares.sum(axis=-1)
        risk, lower, upper = np.where(shares > 0, shares * values, 0).sum(axis=-1) / np.where(total > 0, total, np.nan)
        if interval is None:
            return Estimate.without_limits(risk)
        apart = np.nan_to_num(values[0] - risk[..., None])
        variance = np.einsum("pkwa,kwab,pkwb->pkw", apart, self._at(self.covariance, landmark, horizons), apart)
        margins = np.sqrt((np.array([lower, upper]) - risk) ** 2 + ndtri((1 + interval) / 2) ** 2 * np.abs(variance))
        return Estimate(risk, np.maximum(risk - margins[0], 0), np.minimum(risk + margins[1], 1))

    def _lacking(
        self, estimates: Mapping[str, Estimate], landmark: float, horizons: np.ndarray
    ) -> dict[str, np.ndarray]:
        """By member, the patients for whom it has no risk although it has weight."""
        used = np.moveaxis(self._at(self.shares, landmark, horizons) > 0, -1, 0)
        return {name: np.isnan(estimates[name].value[:, own]).any(axis=1) for name, own in zip(self.models, used)}

    def _at(self, by_cell: np.ndarray, landmark: float, horizons: np.ndarray) -> np.ndarray:
        """From shape (causes, fitted landmarks, fitted horizons, ...) to (causes, horizons, ...)."""
        at_landmark = np.apply_along_axis(partial(_between, landmark, self.landmarks), 1, by_cell)
        return np.apply_along_axis(partial(_between, horizons, self.horizons), 1, at_landmark)

    def _as_read_by(self, model: Predictor, histories: Histories) -> Histories:
        """The histories with one member's markers, numbered and typed as it would read them."""
        own = model.inputs
        number = np.array([own.markers.index(m) if m in own.markers else -1 for m in self.inputs.markers])
        kept = replace(histories, marker=number[histories.marker]).rows(number[histories.marker] >= 0)
        numeric = [name for name, labels in own.levels.items() if labels is None]

        def typed(covariates: dict[str, Any]) -> dict[str, Any]:
            return {k: np.asarray(v, dtype=float) if k in numeric else v for k, v in covariates.items()}

        return replace(
            kept.rows(np.lexsort((kept.marker, kept.time, kept.patient))),
            covariates=typed(kept.covariates),
            changes=replace(kept.changes, covariates=typed(kept.changes.covariates)),
        )

    def __repr__(self) -> str:
        return f"StackFit({first_few(self.models, 25)})"


def _between(times: float | np.ndarray, fitted: tuple[float, ...], values: np.ndarray) -> np.ndarray:
    """Linear interpolation, in which a rounded time takes nothing from the next cell."""
    return np.interp(np.round(np.interp(times, fitted, range(len(fitted))), 5), range(len(fitted)), values)
