"""What every fitted thing shares: the arguments of `predict`, the table that it returns, and `save`."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynrisk.arguments import check_interval, finite_number, finite_numbers
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs, Patients
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import warn
from dynrisk.io import storage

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
    """A fitted model of any kind. Subclasses give the attributes below and `risks`."""

    inputs: Inputs
    causes: tuple[str, ...]
    follow_up: float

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
        landmark: float,
        horizon: Times,
        interval: float | None = 0.95,
        seed: int | None = 0,
        **options: Any,
    ) -> pd.DataFrame:
        """The cumulative incidence of each cause in (landmark, landmark + horizon], given no event so far.

        `patients` is a long table of visits with the covariates, a path to one, or a `Cohort`. Visits after the
        landmark are never used. `interval=None` skips the limits. Joint models and their averages also take
        `estimator` ("marginal" or "conditional"), `uncertainty` ("parameters" or "patient") and `draws`.

        Returns one row per patient, cause and horizon:
        id, cause, landmark, horizon, risk, lower, upper, n_visits, last_visit.
        """
        landmark = finite_number(landmark, "landmark")
        horizons = np.unique(finite_numbers(horizon, "horizon"))
        check_interval(interval)
        histories = self.inputs.read(patients, landmark)
        known = self.within_follow_up(landmark + horizons)
        shape = (len(histories), len(self.causes), len(horizons))
        columns = np.full((3, *shape), np.nan)
        if known.any():
            columns[..., known] = self.risks(histories, landmark, horizons[known], interval, seed, **options)
        patient, cause, window = np.indices(shape).reshape(3, -1)
        table = pd.DataFrame(
            {
                "id": histories.ids[patient],
                "cause": np.array(self.causes, dtype=object)[cause],
                "landmark": landmark,
                "horizon": horizons[window],
                **dict(zip(("risk", "lower", "upper"), columns.reshape(3, -1))),
                "n_visits": histories.n_visits[patient],
                "last_visit": histories.last_visit[patient],
            }
        )
        table.attrs = {"interval": interval, "uncertainty": options.get("uncertainty", "parameters")}
        return table

    def within_follow_up(self, times: np.ndarray) -> np.ndarray:
        """Which times the model can speak of, with a warning if not all."""
        known = at_or_before(times, self.follow_up)
        if not known.all():
            warn(f"The learning cohort's follow-up ends at {self.follow_up:.6g}; predictions past it are NaN.")
        return known

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, without ids or patient rows, for `dynrisk.load`."""
        storage.save(self, path)
