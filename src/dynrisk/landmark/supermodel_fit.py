"""A fitted landmark supermodel."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.arguments import check_interval, finite_number, finite_numbers
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs, Patients
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import InputError, first_few, warn
from dynrisk.landmark.features import Features
from dynrisk.landmark.piecewise import PiecewiseCell
from dynrisk.landmark.resampling import chunks
from dynrisk.landmark.saving import uncentred
from dynrisk.landmark.tables import CELL_COLUMNS, OUTLASTS, Coefficients, checked, refuse_options
from dynrisk.markers.summary import Label
from dynrisk.prediction.predictor import Estimate, Predictor, Times


@dataclass(frozen=True)
class Polynomials:
    """The columns of `features`; then for each power of s, the markers' columns times it and the power itself.

    s is the time since the first landmark, which is that of `features`.
    """

    features: Features
    degree: int

    @property
    def labels(self) -> list[Label]:
        """The columns as rows of a summary, with no cause."""
        labels = self.features.labels
        markers = labels[-len(self.features.terms) :]
        for power in ["s", "s^2", "s^3", "s^4"][: self.degree]:
            labels += [*(own._replace(term=f"{own.term}:{power}") for own in markers), Label("baseline", None, power)]
        return labels

    @property
    def used(self) -> np.ndarray:
        """Which columns each cause has."""
        return np.pad(
            self.features.used, [(0, 0), (0, self.degree * (len(self.features.terms) + 1))], constant_values=True
        )

    def columns(self, plain: np.ndarray, landmark: np.ndarray) -> np.ndarray:
        """From the features' columns (rows, columns) at each row's landmark."""
        varying = np.column_stack([plain[:, -len(self.features.terms) :], np.ones(len(plain))])
        since = (landmark - self.features.landmark)[:, None]
        return np.hstack([plain, *(varying * since**power for power in range(1, self.degree + 1))])


@dataclass(frozen=True)
class SupermodelFit(Predictor):
    """What `LandmarkSupermodel` fits. It predicts at any landmark in the range of `landmarks`, up to `horizon`.

    Limits come from the delta method, so the `seed` of `predict` changes nothing. `spans` (strata, 2) are the times
    between which each stratum was followed. `counts` has a row for each landmark: those at risk, those used, and
    each cause's events. `n_patients` and `n_events` count the whole cohort.
    """

    inputs: Inputs
    causes: tuple[str, ...]
    follow_up: float
    landmarks: tuple[float, ...]
    horizon: float
    polynomials: Polynomials
    cell: PiecewiseCell
    spans: np.ndarray
    counts: np.ndarray
    n_patients: int
    n_events: dict[str, int]

    any_landmark = True

    def _covers(self, landmark: float | np.ndarray) -> np.ndarray:
        return at_or_before(self.landmarks[0], landmark) & at_or_before(landmark, self.landmarks[-1])

    @property
    def _range(self) -> str:
        return f"This model was fitted for the landmarks from {self.landmarks[0]:g} to {self.landmarks[-1]:g}"

    def _check_horizons(self, horizons: np.ndarray) -> None:
        if not at_or_before(horizons, self.horizon).all():
            raise InputError(
                f"This model was fitted for horizons up to {self.horizon:g}, not for {np.max(horizons):g}. "
                "Raise horizon= and fit again."
            )

    def flags(self, landmark: float, horizons: np.ndarray) -> np.ndarray:
        """Why each risk cannot be trusted, or empty text: shape (causes, horizons)."""
        self._check_horizons(horizons)
        flags = np.repeat(np.array(self.cell.flags, dtype=object)[:, None], len(horizons), axis=1)
        flags[:, ~at_or_before(landmark + horizons, self.spans.max())] = OUTLASTS
        return flags

    def risks(
        self,
        histories: Histories,
        landmark: float | np.ndarray,
        horizons: np.ndarray,
        interval: float | None = None,
        seed: int | None = 0,
        **options: Any,
    ) -> Estimate:
        refuse_options(options)
        start = np.broadcast_to(np.asarray(landmark, dtype=float), len(histories))
        if not (inside := self._covers(start)).all():
            warn(f"{self._range}, so risks at {first_few(f'{s:g}' for s in start[~inside])} are NaN.")
        out = np.full((3, len(histories), len(self.causes), len(horizons)), np.nan)
        flags = self.flags(start[inside].min(initial=self.landmarks[-1]), horizons)
        if not inside.any():
            return Estimate(*out)
        known, start = histories.until(start).take(inside), start[inside]
        features = replace(self.polynomials.features, landmark=start)
        columns, strata = self.polynomials.columns(features.columns(known), start), features.stratum(known)
        found, ends = out[:, inside], start[:, None] + horizons
        for stratum in np.unique(strata).tolist():
            own = np.flatnonzero((strata == stratum) & ~np.isnan(columns).any(axis=1))
            for rows in (own[chunk] for chunk in chunks(len(own), self.cell.level[0].size)):
                for w in range(len(horizons)):
                    cell = self.cell.between(start[rows], ends[rows, w])
                    found[..., w][:, rows] = cell.estimate(columns[rows], stratum, interval)
        first, last = self.spans[strata].T
        followed = at_or_before(first, start)[:, None] & at_or_before(ends, last[:, None])
        supported = self.cell.supported[strata][..., None] & followed[:, None]
        out[:, inside] = checked(Estimate(*found), flags, supported, self.causes, horizons, start, known.ids)
        return Estimate(*out)

    def predict(
        self, patients: Patients, landmark: Any, horizon: Times, *settings: Any, **options: Any
    ) -> pd.DataFrame:
        self._check_horizons(finite_numbers(horizon, "horizon"))
        if isinstance(landmark, Real) and not self._covers(finite_number(float(landmark), "landmark")):
            raise InputError(f"{self._range}, not for {float(landmark):g}. Widen landmarks= and fit again.")
        return super().predict(patients, landmark, horizon, *settings, **options)

    def summarised(self) -> "SupermodelFit":
        """What `save` writes. The baselines' pieces already hold ten events each, so risks do not move."""
        flagged = np.array(self.cell.flags) != ""
        return replace(self, cell=uncentred(self.cell.without(flagged)))

    def cells(self) -> pd.DataFrame:
        """The rows that were stacked.

        Returns
        -------
        DataFrame
            landmark, horizon, cause, n_at_risk, n_used, events, flag. The flag of a sound cell is empty.

        Examples
        --------
        >>> supermodel = dr.LandmarkSupermodel("y", landmarks=[0, 1, 2, 3], horizon=2).fit(cohort)
        >>> supermodel.cells().n_at_risk.max().item()
        400
        """
        rows = [
            (landmark, self.horizon, cause, at_risk, used, count, flag)
            for landmark, (at_risk, used, *events) in zip(self.landmarks, self.counts.tolist())
            for cause, count, flag in zip(self.causes, events, self.flags(landmark, np.array([self.horizon]))[:, 0])
        ]
        return pd.DataFrame(rows, columns=CELL_COLUMNS)

    def summary(self, interval: float = 0.95) -> pd.DataFrame:
        """The coefficients. In a term, s is the time since the first landmark.

        Parameters
        ----------
        interval
            The level of the limits.

        Returns
        -------
        DataFrame
            part, marker, cause, term, estimate, se, lower, upper, p, flag.

        Examples
        --------
        >>> supermodel = dr.LandmarkSupermodel("y", landmarks=[0, 1, 2, 3], horizon=2).fit(cohort)
        >>> len(supermodel.summary().query("part == 'association'"))  # a quadratic in s
        3
        """
        check_interval(interval)
        own = self.polynomials
        return Coefficients(own.labels, own.used, *self.cell.reported(), self.cell.flags).table(self.causes, interval)

    def regressions(self) -> Iterator[tuple[float, Features, Coefficients]]:
        """Each landmark's horizon, columns, and their coefficients there."""
        features, first = self.polynomials.features, self.cell.n_levels
        size, slopes, roots = len(features.names), self.cell.coefficients[:, first:], self.cell.roots[:, first:]
        for landmark in self.landmarks:
            # What one unit of each plain column adds to the whole row.
            rows = self.polynomials.columns(np.eye(size + 1, size), np.full(size + 1, landmark))
            units = rows[:-1] - rows[-1]
            estimate, se = slopes @ units.T, np.linalg.norm(units @ roots, axis=-1)
            coefficients = Coefficients(features.labels, features.used, estimate, se, self.cell.flags)
            yield self.horizon, replace(features, landmark=landmark), coefficients
