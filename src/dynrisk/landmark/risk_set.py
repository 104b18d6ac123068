"""The learning data of one landmark: those still at risk, and their visits so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.time import at_or_before
from dynrisk.formulas.design import require_independent
from dynrisk.io.privacy import SMALLEST_GROUP
from dynrisk.landmark.features import Features
from dynrisk.landmark.regression import Regression


@dataclass(frozen=True)
class Columns:
    """A regression's columns less `centre`, over `scale`. `used` (causes, columns) says which each cause has."""

    standard: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    used: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray, names: Sequence[str], used: np.ndarray, stratum: np.ndarray) -> "Columns":
        """Standardise the columns, and refuse those that cannot be told from each other or from the strata."""
        indicators = stratum[:, None] == np.flatnonzero(np.bincount(stratum))
        for own in {row.tobytes(): row for row in used}.values():
            labels = ["Intercept"] * indicators.shape[1] + np.array(names)[own].tolist()
            require_independent(np.hstack([indicators, columns[:, own]]), labels, "the landmark regression")
        centre, scale = columns.mean(axis=0), columns.std(axis=0)
        return cls((columns - centre) / scale, centre, scale, used)

    def regress(
        self, fit: Callable[[int, np.ndarray], Regression], n_levels: int = 0
    ) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
        """Call `fit(cause from 0, its standardised columns)` for each cause; its result starts with `n_levels` levels.

        Returns coefficients (causes, levels + columns) in the data's units, with zeros where a cause lacks the
        column; their roots (causes, levels + columns, levels + columns); and the flags.
        """
        scale, used = (
            np.append(np.ones(n_levels), self.scale),
            np.hstack([np.ones((len(self.used), n_levels), bool), self.used]),
        )
        coefficients, roots, flags = np.zeros(used.shape), np.zeros((*used.shape, len(scale))), []
        for cause, own in enumerate(used):
            found = fit(cause, np.ascontiguousarray(self.standard[:, self.used[cause]]))
            coefficients[cause, own], roots[cause][np.ix_(own, own)] = found.coefficients, found.root
            flags.append(found.flag)
        return coefficients / scale, roots / scale[:, None], tuple(flags)


def slices(stratum: np.ndarray, n_strata: int) -> list[slice]:
    """Each stratum's rows, which are in the order of the strata."""
    return [slice(*ends) for ends in pairwise(np.searchsorted(stratum, np.arange(n_strata + 1)).tolist())]


@dataclass(frozen=True)
class RiskSet:
    """Patients in order of their stratum and then of `time`, which is where their follow-up is placed to end."""

    features: Features
    histories: Histories
    outcomes: FollowUp
    time: np.ndarray
    strata: list[slice]
    columns: Columns

    @classmethod
    def of(cls, features: Features, histories: Histories, outcomes: FollowUp, time: np.ndarray) -> "RiskSet":
        """From patients in order of `time`."""
        stratum = features.stratum(histories)
        if stratum.any():
            order = np.argsort(stratum, kind="stable")
            histories, outcomes, time, stratum = (
                histories.take(order),
                outcomes.take(order),
                time[order],
                stratum[order],
            )
        columns = Columns.of(features.columns(histories), features.names, features.used, stratum)
        return cls(features, histories, outcomes, time, slices(stratum, features.n_strata), columns)

    @property
    def stratum(self) -> np.ndarray:
        """Each patient's stratum."""
        return np.repeat(np.arange(len(self.strata)), [rows.stop - rows.start for rows in self.strata])

    def causes_within(self, horizon: float) -> np.ndarray:
        """Each patient's cause, or 0 if they had no event by the window's end."""
        return self.outcomes.cause * at_or_before(self.time, self.features.landmark + horizon)

    def events(self, horizon: float) -> np.ndarray:
        """The window's events: shape (strata, causes)."""
        cause, size = self.causes_within(horizon), len(self.features.used) + 1
        return np.array([np.bincount(cause[rows], minlength=size)[1:] for rows in self.strata])

    def followed(self, horizon: float) -> np.ndarray:
        """Which strata have ten patients, and one who is still followed at the window's end."""
        stops, end = [self.outcomes.stop[rows] for rows in self.strata], self.features.landmark + horizon
        return np.array([len(stop) >= SMALLEST_GROUP and at_or_before(end, stop.max()) for stop in stops])

    def supported(self, horizon: float) -> np.ndarray:
        """Where the data support a risk: shape (strata, causes)."""
        return self.followed(horizon)[:, None] & (self.events(horizon) > 1)
