"""What every fitted thing shares: the arguments of `predict`, the table that it returns, and `save`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynrisk.arguments import check_interval, finite_number, finite_numbers
from dynrisk.cohort.causes import category_key
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs, Patients
from dynrisk.cohort.time import after, at_or_before
from dynrisk.errors import warn
from dynrisk.io import storage
from dynrisk.prediction.rows import at_each_visit, notes_of

Times = float | Sequence[float] | np.ndarray


class Estimate(NamedTuple):
    """Values with their limits, which are NaN where no interval was asked for."""

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def without_limits(cls, value: np.ndarray) -> "Estimate":
        """The values alone."""
        return cls(value, np.full_like(value, np.nan), np.full_like(value, np.nan))

    @classmethod
    def from_draws(
        cls, value: np.ndarray, draws: np.ndarray, interval: float, weights: np.ndarray | None = None
    ) -> "Estimate":
        """Equal-tailed limits from draws along the last axis, with weights that broadcast against them."""
        tails = np.array([(1 - interval) / 2, (1 + interval) / 2])
        if weights is None:
            # One vectorised sort is several times faster than np.quantile's partitions.
            ordered, place = np.sort(draws), tails * (draws.shape[-1] - 1)
            below, above = ordered[..., np.floor(place).astype(int)], ordered[..., np.ceil(place).astype(int)]
            return cls(value, *np.moveaxis(below + place % 1 * (above - below), -1, 0))
        order = np.argsort(draws)
        mass = np.take_along_axis(np.broadcast_to(weights, draws.shape), order, -1).cumsum(axis=-1)
        places = np.stack([(mass < tail * mass[..., -1:]).sum(axis=-1) for tail in tails], axis=-1)
        return cls(value, *np.moveaxis(np.take_along_axis(draws, np.take_along_axis(order, places, -1), -1), -1, 0))


class Predictor:
    """A fitted model of any kind. Subclasses give the attributes below and `risks`.

    A model speaks of the times from `start` to `follow_up`. If it sets `any_landmark`, `risks` may be given an array
    with a landmark for each patient.
    """

    inputs: Inputs
    causes: tuple[str, ...]
    follow_up: float
    start = 0.0
    any_landmark = False

    def risks(
        self,
        histories: Histories,
        landmark: float,
        horizons: np.ndarray,
        interval: float | None,
        seed: int | None,
        **options: Any,
    ) -> Estimate:
        """Arrays of shape (patients, causes, horizons), for rising horizons that end within follow-up."""
        raise NotImplementedError

    def predict(
        self,
        patients: Patients,
        landmark: Any,
        horizon: Times,
        interval: float | None = 0.95,
        seed: int | None = 0,
        *,
        given: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """The cumulative incidence of each cause in (landmark, landmark + horizon], given no event so far.

        Parameters
        ----------
        patients
            A long table of visits with the covariates, a path to one, or a `Cohort`.
        landmark
            A time; a date, if the model was fitted on dates; a dict or Series with one of those for each id; or
            "visits", for each visit of each patient. Visits after a landmark are never used.
        horizon
            The length of the window, or several.
        interval, seed
            The level of the limits, or None to skip them; and the seed of the draws behind them.
        given
            Values that changing covariates take from the landmark on. Otherwise their last values hold.
        options
            Joint models and their averages also take `estimator` ("marginal" or "conditional"), `uncertainty`
            ("parameters" or "patient") and `draws`.

        Returns
        -------
        DataFrame
            One row per patient, landmark, cause and horizon: id, cause, landmark, horizon, risk, lower, upper,
            n_visits, last_visit and note. The note is empty when all is well. A patient whose own rows show an event
            by the landmark has no risk.

        Examples
        --------
        >>> truth.predict(patient, landmark=2, horizon=[1, 3]).risk.round(2).tolist()
        [0.14, 0.44]
        """
        horizons = np.unique(finite_numbers(horizon, "horizon"))
        check_interval(interval)
        if isinstance(landmark, str) and landmark == "visits":
            seen = at_each_visit(self._reader.examine(patients), self.start)
        else:
            number = isinstance(landmark, int | float)
            seen = self._reader.examine(patients, finite_number(landmark, "landmark") if number else landmark)
        histories, landmarks = self.inputs.suppose(seen.histories, given, seen.landmark), seen.landmark
        event_free = after(seen.event_time, landmarks)
        known = np.zeros((len(histories), len(horizons)), dtype=bool)
        known[event_free] = self._speaks_of(landmarks[event_free], horizons)
        columns = np.full((3, len(histories), len(self.causes), len(horizons)), np.nan)
        for group, at, count in self._groups(landmarks, known.sum(axis=1)):
            own = histories if len(group) == len(histories) else histories.take(group)
            columns[:, group, :, :count] = self.risks(own, at, horizons[:count], interval, seed, **options)
        patient, cause, window = np.indices(columns.shape[1:]).reshape(3, -1)
        table = pd.DataFrame(
            {
                "id": histories.ids[patient],
                "cause": np.array(self.causes, dtype=object)[cause],
                "landmark": landmarks[patient],
                "horizon": horizons[window],
                **dict(zip(("risk", "lower", "upper"), columns.reshape(3, -1))),
                "n_visits": histories.n_visits[patient],
                "last_visit": histories.last_visit[patient],
                "note": notes_of(seen, known, np.isnan(columns[0]), self.start, self.follow_up).ravel(),
            }
        )
        table.attrs = {"interval": interval, "uncertainty": options.get("uncertainty", "parameters")}
        return table

    @property
    def _reader(self) -> Inputs:
        """`inputs`, completed for a model that has known parameters or comes from a file of an earlier format."""
        inputs = self.inputs
        if inputs.layout.endings:
            return inputs
        endings = (("event_time", "status", tuple(map(category_key, self.causes))),) if not inputs.layout.unit else ()
        ranges = inputs.ranges | {inputs.layout.time: (self.start, self.follow_up)} if inputs.ranges else {}
        return replace(inputs, layout=replace(inputs.layout, endings=endings), ranges=ranges)

    def _speaks_of(self, landmarks: np.ndarray, horizons: np.ndarray) -> np.ndarray:
        """Which windows lie within follow-up: shape (landmarks, horizons)."""
        started = at_or_before(self.start, landmarks)
        if not started.all():
            warn(f"The learning cohort's follow-up starts at {self.start:.6g}; predictions from before it are NaN.")
        return started[:, None] & self.within_follow_up(landmarks[:, None] + horizons)

    def _groups(self, landmarks: np.ndarray, counts: np.ndarray) -> Iterator[tuple[np.ndarray, Any, int]]:
        """The patients for one call of `risks`, their landmark or landmarks, and their number of horizons."""
        keys = pd.DataFrame({"count": counts, "landmark": 0.0 if self.any_landmark else landmarks})
        for group in keys.groupby(["count", "landmark"]).indices.values():
            if count := counts[group[0]]:
                own = landmarks[group]
                yield group, own if np.ptp(own) else float(own[0]), count

    def within_follow_up(self, times: np.ndarray) -> np.ndarray:
        """Which times the model can speak of, with a warning if not all."""
        known = at_or_before(times, self.follow_up)
        if not known.all():
            warn(f"The learning cohort's follow-up ends at {self.follow_up:.6g}; predictions past it are NaN.")
        return known

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, without ids or patient rows, for `dynrisk.load`.

        Parameters
        ----------
        path
            The file. An existing one is replaced only by a complete one, and keeps its permissions.

        Examples
        --------
        >>> path = getfixture("tmp_path") / "model.dynrisk"
        >>> posterior.save(path)
        >>> dr.load(path).causes
        ('death',)
        """
        storage.save(self, path)
