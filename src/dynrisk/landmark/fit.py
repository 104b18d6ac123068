"""A fitted landmark model: one regression for each landmark, horizon and cause."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.arguments import check_interval, finite_number, finite_numbers
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs, Patients
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import InputError, first_few, warn
from dynrisk.io.privacy import SMALLEST_GROUP
from dynrisk.landmark.cells import Cell, PseudoValueCell
from dynrisk.landmark.features import Features
from dynrisk.landmark.resampling import chunks
from dynrisk.landmark.saving import summarised
from dynrisk.landmark.tables import CELL_COLUMNS, OUTLASTS, Coefficients, checked, refuse_options
from dynrisk.markers.summary import Label, marker_labels, wald_summary
from dynrisk.prediction.predictor import Estimate, Predictor, Times


@dataclass(frozen=True)
class AtLandmark:
    """All that was learnt at one landmark. If nothing could be, `features` is None and `problem` says why.

    `events` is (horizons, causes), and `thetas` are draws of the mixed model's parameters. In a saved model the counts
    of fewer than ten patients are NaN.
    """

    n_at_risk: float
    n_used: float
    events: np.ndarray
    problem: str
    features: Features | None = None
    cells: tuple[Cell, ...] = ()
    thetas: np.ndarray | None = None

    def estimate(self, histories: Histories, windows: list[int], interval: float | None) -> Estimate:
        """Arrays of shape (patients, causes, windows), whatever the flags."""
        out = np.full((3, len(histories), self.events.shape[1], len(windows)), np.nan)
        if self.features is None or not len(histories):
            return Estimate(*out)
        if interval is not None and self.features.mixed is not None and self.thetas is None:
            raise InputError("This model was fitted with draws=0. Pass interval=None, or fit it with draws.")
        columns, cells = self.features.columns(histories), [self.cells[window] for window in windows]
        strata = self.features.stratum(histories)
        for stratum in np.unique(strata).tolist():
            rows = np.flatnonzero(strata == stratum)
            for place, cell in enumerate(cells):
                out[..., place][:, rows] = cell.estimate(
                    columns[rows], stratum, None if self.features.mixed else interval
                )
            if interval is None or self.thetas is None:
                continue
            for part in (rows[chunk] for chunk in chunks(len(rows), len(self.thetas), least=128)):
                redrawn = self.features.redraw(histories.take(part))(self.thetas)
                for place, cell in enumerate(cells):
                    draws = cell.risk_draws(columns[part], stratum, redrawn - cell.centre[:, None])
                    out[..., place][:, part] = Estimate.from_draws(out[0, ..., place][part], draws, interval)
        out[:, np.isnan(columns).any(axis=1)] = np.nan
        return Estimate(*out)

    def supported(self, histories: Histories, windows: list[int]) -> np.ndarray:
        """Where each patient's stratum had the data for a risk: shape (patients, causes, windows)."""
        if self.features is None:
            return np.zeros((len(histories), self.events.shape[1], len(windows)), dtype=bool)
        return np.stack([self.cells[w].supported for w in windows], axis=-1)[self.features.stratum(histories)]

    def for_saving(self, landmark: float, horizons: np.ndarray, flags: np.ndarray) -> "AtLandmark":
        """What a file may hold. Nothing is kept of the fits that have `flags` (causes, horizons)."""
        if not self.n_used >= SMALLEST_GROUP:
            return AtLandmark(np.nan, np.nan, np.full(self.events.shape, np.nan), "fewer than ten were at risk")
        if self.problem:
            quotes_data = re.search(r"\d|patient", self.problem)
            return AtLandmark(self.n_at_risk, self.n_used, self.events, "not fitted" if quotes_data else self.problem)
        names = [f"at landmark {landmark:g} within {horizon:g}" for horizon in horizons]
        flagged = flags.T != ""
        if (single := (np.diff(self.events, axis=0) == 1) & ~flagged[1:] & ~flagged[:-1]).any():
            warn(
                f"The cell {names[1 + single.any(axis=1).argmax()]} differs from that of the previous "
                "horizon by one event, so their coefficients together roughly show that patient's values. Before you "
                "share the file, fit horizons that lie further apart."
            )
        cells = map(summarised, self.cells, flagged, self.events, repeat(self.thetas), names)
        return replace(self, cells=tuple(cells))


@dataclass(frozen=True)
class LandmarkFit(Predictor):
    """What `NaiveLandmark`, `TwoStageLandmark` and `PseudoValueLandmark` fit.

    A flagged cell predicts NaN, with a warning. The draws behind intervals were made at the fit, so the `seed` of
    `predict` changes nothing. `n_patients` and `n_events` count the whole cohort; older files lack them.
    """

    inputs: Inputs
    causes: tuple[str, ...]
    follow_up: float
    landmarks: tuple[float, ...]
    horizons: tuple[float, ...]
    parts: tuple[AtLandmark, ...]
    n_patients: int | None = None
    n_events: dict[str, int] | None = None

    def _find(self, landmark: float, horizons: np.ndarray) -> tuple[AtLandmark, list[int]]:
        def place(value: float, known: tuple[float, ...], name: str) -> int:
            for index, candidate in enumerate(known):
                if at_or_before(value, candidate) and at_or_before(candidate, value):
                    return index
            raise InputError(
                f"This model was fitted for the {name}s {first_few((f'{v:g}' for v in known), 25)}, not for "
                f"{value:g}. A landmark model has its own regression in each cell: add it to {name}s= and fit again, "
                "or use LandmarkSupermodel."
            )

        part = self.parts[place(landmark, self.landmarks, "landmark")]
        return part, [place(horizon, self.horizons, "horizon") for horizon in horizons]

    def flags(self, landmark: float, horizons: np.ndarray) -> np.ndarray:
        """Why each risk cannot be trusted, or empty text: shape (causes, horizons)."""
        part, windows = self._find(landmark, horizons)
        flags = np.full((len(self.causes), len(windows)), part.problem, dtype=object)
        for place, window in enumerate(() if part.problem else windows):
            flags[:, place] = part.cells[window].flags
        flags[:, ~at_or_before(landmark + np.asarray(horizons), self.follow_up)] = OUTLASTS
        return flags

    def unchecked_risks(
        self, histories: Histories, landmark: float, horizons: np.ndarray, interval: float | None = None
    ) -> Estimate:
        """As `risks`, but flagged cells give what their last iteration implies. For studies of the method."""
        part, windows = self._find(landmark, horizons)
        return part.estimate(histories.until(landmark), windows, interval)

    def risks(
        self,
        histories: Histories,
        landmark: float,
        horizons: np.ndarray,
        interval: float | None = None,
        seed: int | None = 0,
        **options: Any,
    ) -> Estimate:
        refuse_options(options)
        (part, windows), known = self._find(landmark, horizons), histories.until(landmark)
        estimate, supported = part.estimate(known, windows, interval), part.supported(known, windows)
        return checked(estimate, self.flags(landmark, horizons), supported, self.causes, horizons, landmark, known.ids)

    def summarised(self) -> "LandmarkFit":
        """What `save` writes: parameters, and nothing for each event or patient."""
        horizons = np.array(self.horizons)
        parts = (part.for_saving(s, horizons, self.flags(s, horizons)) for s, part in zip(self.landmarks, self.parts))
        return replace(self, parts=tuple(parts))

    def predict(
        self, patients: Patients, landmark: Any, horizon: Times, *settings: Any, **options: Any
    ) -> pd.DataFrame:
        fitted = finite_number(float(landmark), "landmark") if isinstance(landmark, Real) else self.landmarks[0]
        self._find(fitted, finite_numbers(horizon, "horizon"))
        return super().predict(patients, landmark, horizon, *settings, **options)

    def cells(self) -> pd.DataFrame:
        """What each regression had to learn from.

        Returns
        -------
        DataFrame
            landmark, horizon, cause, n_at_risk, n_used, events, flag. The flag of a sound cell is empty.

        Examples
        --------
        >>> naive = dr.NaiveLandmark("y", landmarks=[2], horizons=[3]).fit(cohort)
        >>> naive.cells().flag.tolist()
        ['']
        """
        rows = [
            (landmark, horizon, cause, part.n_at_risk, part.n_used, part.events[w, k], flags[k, w])
            for landmark, part in zip(self.landmarks, self.parts)
            for flags in [self.flags(landmark, np.array(self.horizons))]
            for w, horizon in enumerate(self.horizons)
            for k, cause in enumerate(self.causes)
        ]
        return pd.DataFrame(rows, columns=CELL_COLUMNS)

    def summary(self, interval: float = 0.95) -> pd.DataFrame:
        """Each landmark's mixed model and each cell's coefficients, whose errors take the marker's terms as known.

        Parameters
        ----------
        interval
            The level of the limits.

        Returns
        -------
        DataFrame
            landmark, horizon (NaN for a mixed model), part, marker, cause, term, estimate, se, lower, upper, p, flag.

        Examples
        --------
        >>> naive = dr.NaiveLandmark("y", landmarks=[2], horizons=[3]).fit(cohort)
        >>> naive.summary().part.tolist()
        ['association']
        """
        check_interval(interval)
        tables = []
        for landmark, part in zip(self.landmarks, self.parts):
            if part.features is None:
                continue
            if (mixed := part.features.mixed) is not None:
                labels = marker_labels(mixed.trajectory)
                table = wald_summary(mixed.trajectory, labels, mixed.theta, mixed.root, interval)
                tables.append(table.assign(landmark=landmark, horizon=np.nan, flag=part.problem))
            for horizon, _, coefficients in self._regressions(landmark, part):
                tables.append(coefficients.table(self.causes, interval).assign(landmark=landmark, horizon=horizon))
        table = pd.concat(tables, ignore_index=True)
        return table[["landmark", "horizon", *table.columns.drop(["landmark", "horizon", "flag"]), "flag"]]

    def regressions(self) -> Iterator[tuple[float, Features, Coefficients]]:
        """Each cell's horizon, columns and coefficients."""
        for landmark, part in zip(self.landmarks, self.parts):
            yield from self._regressions(landmark, part)

    def _regressions(self, landmark: float, part: AtLandmark) -> Iterator[tuple[float, Features, Coefficients]]:
        if (features := part.features) is None:
            return
        for horizon, cell, flags in zip(self.horizons, part.cells, self.flags(landmark, np.array(self.horizons)).T):
            labels, used = features.labels, features.used
            if isinstance(cell, PseudoValueCell):
                names = [f"Intercept[{', '.join(level)}]" if level else "Intercept" for level in features.strata.levels]
                labels = [Label("baseline", None, name) for name in names] + labels
                used = np.insert(used, [0] * len(names), True, axis=1)
            estimate, se = cell.reported()
            yield horizon, features, Coefficients(labels, used, np.where(se > 0, estimate, np.nan), se, flags)
