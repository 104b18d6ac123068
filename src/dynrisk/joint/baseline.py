"""The log baseline hazard: cubic B-splines on a scale of time, on which the time nodes are laid too."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dynrisk.cohort.follow_up import FollowUp
from dynrisk.errors import InputError
from dynrisk.numerics.rules import legendre
from dynrisk.numerics.splines import b_splines, clamped

SEGMENTS = 15


@dataclass(frozen=True)
class Baseline:
    """It runs from `start` to `end`. `knots` is the full knot vector on its scale.

    That scale is time itself, or given a `bend` c it is log(1 + (t - start) / c): even in time at first, and
    logarithmic later. Equal segments on it follow deaths in the first days, and no far censoring time can stretch them.
    """

    knots: np.ndarray
    start: float
    end: float
    bend: float | None = None

    @classmethod
    def given(cls, interior: Sequence[float], start: float, end: float) -> "Baseline":
        """With a user's knots, clamped at both ends."""
        knots = np.array([start, *sorted(interior), end])
        if not (np.diff(knots) > 0).all():
            raise InputError(
                f"baseline_knots {list(interior)} must be distinct and between {start:.6g} and the end of follow-up, "
                f"{end:.6g}."
            )
        return cls(clamped(knots), start, end)

    @classmethod
    def penalised(cls, outcomes: FollowUp) -> "Baseline":
        """With equal segments, and c at the 5th percentile of the event times."""
        start, end = outcomes.start, outcomes.end
        early = np.quantile(((outcomes.clear + outcomes.stop) / 2)[outcomes.cause > 0], 0.05) - start
        # To within a fifth, so that a saved model holds no patient's time, and as a share, so that units do not matter.
        bend = (end - start) * 2 ** (np.round(2 * np.log2(early / (end - start))) / 2)
        return cls(np.arange(-3, SEGMENTS + 4) / SEGMENTS * np.log1p((end - start) / bend), start, end, float(bend))

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return len(self.knots) - 4

    def scaled(self, times: np.ndarray) -> np.ndarray:
        """Times on its scale."""
        return times if self.bend is None else np.log1p(np.maximum(times - self.start, 0) / self.bend)

    def unscaled(self, places: np.ndarray) -> np.ndarray:
        """The inverse of `scaled`."""
        return places if self.bend is None else self.start + self.bend * np.expm1(places)

    @property
    def breaks(self) -> np.ndarray:
        """The times of the knots from start to end."""
        return self.unscaled(self.knots[3:-3])

    def splines(self, times: np.ndarray) -> np.ndarray:
        """Every B-spline, in a new last axis."""
        return b_splines(self.scaled(times), self.knots)

    def nodes(self, start: np.ndarray, stop: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Gauss-Legendre times and weights for each stretch, in a new last axis."""
        places, weights, _ = legendre(count)
        first = self.scaled(start)[..., None]
        width = np.maximum(self.scaled(stop)[..., None] - first, 0)
        times = self.unscaled(first + width * places)
        return times, width * weights * (1.0 if self.bend is None else times - self.start + self.bend)

    def level_rise_and_bends(self) -> np.ndarray:
        """The square matrix from coefficients to their mean, their line's rise, and their second differences.

        Differences ignore the knots' spacing, so knots that a user put close together let the hazard turn fast.
        """
        line = np.column_stack([np.ones(self.size), np.linspace(-0.5, 0.5, self.size)])
        return np.vstack([np.linalg.pinv(line), np.diff(np.eye(self.size), 2, axis=0)])
