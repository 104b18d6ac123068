"""A fitted landmark model: one regression for each landmark, horizon and cause."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from dynrisk.arguments import check_interval, finite_number, finite_numbers
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs, Patients
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import ConvergenceWarning, InputError, first_few, warn
from dynrisk.landmark.cells import Cell, CoxCell
from dynrisk.landmark.features import Features
from dynrisk.landmark.resampling import chunks
from dynrisk.markers.summary import labelled, marker_labels, wald_summary
from dynrisk.prediction.predictor import Estimate, Predictor, Times


@dataclass(frozen=True)
class AtLandmark:
    """All that was learnt at one landmark. If nothing could be, `features` is None and `problem` says why.

    `events` is (horizons, causes), and `thetas` are draws of the mixed model's parameters.
    """

    n_at_risk: int
    n_used: int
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
        columns, cells = self.features.columns(histories), [self.cells[window] for window in windows]
        for place, cell in enumerate(cells):
            if interval is not None and self.features.mixed is None and isinstance(cell, CoxCell):
                out[..., place] = cell.analytic(columns, interval)
            else:
                out[0, ..., place] = cell.risk(columns)
        if interval is not None and self.features.mixed is not None:
            if self.thetas is None:
                raise InputError("This model was fitted with draws=0. Pass interval=None, or fit it with draws.")
            for part in chunks(len(histories), len(self.thetas), least=128):
                group = histories.take(np.arange(len(histories))[part])
                redrawn = self.features.redraw(group)(self.thetas) - cells[0].centre[:, None]
                for place, cell in enumerate(cells):
                    draws = cell.risk_draws(columns[part], redrawn)
                    out[:, part, :, place] = Estimate.from_draws(out[0, part, :, place], draws, interval)
        out[:, np.isnan(columns).any(axis=1)] = np.nan
        return Estimate(*out)


@dataclass(frozen=True)
class LandmarkFit(Predictor):
    """What `NaiveLandmark`, `TwoStageLandmark` and `PseudoValueLandmark` fit.

    A flagged cell predicts NaN, with a warning. The draws behind intervals were made at the fit, so the `seed` of
    `predict` changes nothing.
    """

    inputs: Inputs
    causes: tuple[str, ...]
    follow_up: float
    landmarks: tuple[float, ...]
    horizons: tuple[float, ...]
    parts: tuple[AtLandmark, ...]

    def _find(self, landmark: float, horizons: np.ndarray) -> tuple[AtLandmark, list[int]]:
        def place(value: float, known: tuple[float, ...], name: str) -> int:
            for index, candidate in enumerate(known):
                if abs(value - candidate) <= 1e-9 * candidate:
                    return index
            raise InputError(
                f"This model was fitted for the {name}s {first_few((f'{v:g}' for v in known), 25)}, not for "
                f"{value:g}. A landmark model has its own regression in each cell: add it to {name}s= and fit again."
            )

        part = self.parts[place(landmark, self.landmarks, "landmark")]
        return part, [place(horizon, self.horizons, "horizon") for horizon in horizons]

    def flags(self, landmark: float, horizons: np.ndarray) -> np.ndarray:
        """Why each risk cannot be trusted, or empty text: shape (causes, horizons)."""
        part, windows = self._find(landmark, horizons)
        flags = np.full((len(self.causes), len(windows)), part.problem, dtype=object)
        for place, window in enumerate(() if part.problem else windows):
            flags[:, place] = part.cells[window].flags
        flags[:, ~at_or_before(landmark + np.asarray(horizons), self.follow_up)] = "the window outlasts follow-up"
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
        if options:
            raise InputError(f"A landmark model has no option {first_few(options)}.")
        estimate, flags = self.unchecked_risks(histories, landmark, horizons, interval), self.flags(landmark, horizons)
        if (flagged := flags != "").any():
            cells = (f"{self.causes[k]} within {horizons[w]:g} ({flags[k, w]})" for k, w in np.argwhere(flagged))
            warn(
                f"At landmark {landmark:g} these risks are NaN: {'; '.join(cells)}. "
                "Try fewer terms, a longer window or another landmark.",
                ConvergenceWarning,
            )
        return Estimate(*np.where(flagged, np.nan, estimate))

    def predict(
        self,
        patients: Patients,
        landmark: float,
        horizon: Times,
        interval: float | None = 0.95,
        seed: int | None = 0,
        **options: Any,
    ) -> pd.DataFrame:
        self._find(finite_number(landmark, "landmark"), finite_numbers(horizon, "horizon"))
        return super().predict(patients, landmark, horizon, interval, seed, **options)

    def cells(self) -> pd.DataFrame:
        """landmark, horizon, cause, n_at_risk, n_used, events, flag. The flag of a sound cell is empty."""
        rows = [
            (landmark, horizon, cause, part.n_at_risk, part.n_used, part.events[w, k], flags[k, w])
            for landmark, part in zip(self.landmarks, self.parts)
            for flags in [self.flags(landmark, np.array(self.horizons))]
            for w, horizon in enumerate(self.horizons)
            for k, cause in enumerate(self.causes)
        ]
        return pd.DataFrame(rows, columns=["landmark", "horizon", "cause", "n_at_risk", "n_used", "events", "flag"])

    def summary(self, interval: float = 0.95) -> pd.DataFrame:
        """landmark, horizon, part, cause, term, estimate, se, lower, upper, p, flag.

        A landmark's mixed model has no horizon. The regressions' errors take the marker's terms as known.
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
            flags = self.flags(landmark, np.array(self.horizons))
            for horizon, cell, flag in zip(self.horizons, part.cells, flags.T):
                table = _coefficients(part.features, cell, self.causes, flag, interval)
                tables.append(table.assign(landmark=landmark, horizon=horizon))
        table = pd.concat(tables, ignore_index=True)
        return table[["landmark", "horizon", *table.columns.drop(["landmark", "horizon", "flag"]), "flag"]]


def _coefficients(
    features: Features, cell: Cell, causes: tuple[str, ...], flags: np.ndarray, interval: float
) -> pd.DataFrame:
    names, used = features.names, features.used
    parts = ["hazard"] * (len(names) - len(features.terms)) + ["association"] * len(features.terms)
    if cell.coefficients.shape[1] > len(names):
        names, parts, used = ["Intercept", *names], ["baseline", *parts], np.insert(used, 0, True, axis=1)
    cause, column = np.nonzero(used)
    estimate, se = (np.where(flags[cause] == "", values[used], np.nan) for values in cell.reported())
    margin = ndtri((1 + interval) / 2) * se
    return labelled(
        [(parts[c], causes[k], names[c]) for k, c in zip(cause, column)],
        estimate=estimate,
        se=se,
        lower=estimate - margin,
        upper=estimate + margin,
        p=2 * ndtr(-np.abs(estimate / se)),
        flag=flags[cause],
    )
