"""What a measured value can be, given the marker's path m. `kernels.families` has the log densities.

A family's `shapes` are its parameters beside m, as theta holds them, in a last axis.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import betainc, expit, gammaincc, logit, ndtr, stdtr, stdtrit

from dynrisk.kernels import families as kernel


class Gaussian:
    """y = m + sigma x a standard normal error. The other families change what differs."""

    code = kernel.GAUSSIAN
    continuous = True

    def shape_names(self, levels: Sequence[str]) -> list[str]:
        """What a summary calls the shapes."""
        return ["sigma"]

    def reported(self, shapes: np.ndarray) -> np.ndarray:
        """The shapes as a summary gives them. All are positive."""
        return np.exp(shapes)

    def shapes(self, reported: np.ndarray) -> np.ndarray:
        """The inverse of `reported`."""
        return np.log(reported)

    def mean(self, m: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """The expected value."""
        return m

    def cdf(self, y: np.ndarray, m: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """The probability of a value of at most y."""
        return ndtr((y - m) / np.exp(shapes[..., 0]))

    def draw(self, m: np.ndarray, shapes: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """The value at the same quantile as standard normal `noise`."""
        return m + np.exp(shapes[..., 0]) * noise

    def rough_path(self, y: np.ndarray) -> np.ndarray:
        """A guess at m from each value alone, to start a search and to scale priors."""
        return y

    def rough_shapes(self, y: np.ndarray, spread: float) -> np.ndarray:
        """A start for the shapes. `spread` is that of `rough_path` around the fixed effects."""
        return np.log([spread / 2])


class Student(Gaussian):
    """y = m + sigma x Student's t with 4 degrees of freedom (Lange, Little and Taylor, 1989)."""

    code = kernel.STUDENT

    def cdf(self, y: np.ndarray, m: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        return stdtr(kernel.STUDENT_DF, (y - m) / np.exp(shapes[..., 0]))

    def draw(self, m: np.ndarray, shapes: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return super().draw(m, shapes, stdtrit(kernel.STUDENT_DF, ndtr(noise)))


class Ordinal(Gaussian):
    """Levels 0, 1, ... with P(y > k) = expit(m - cut_k). The first cut is 0, and the shapes are the gaps' logs."""

    code = kernel.LOGISTIC
    continuous = False

    def shape_names(self, levels: Sequence[str]) -> list[str]:
        return [f"cut {below}|{above}" for below, above in pairwise(levels[1:])]

    def reported(self, shapes: np.ndarray) -> np.ndarray:
        return np.exp(shapes).cumsum(axis=-1)

    def shapes(self, reported: np.ndarray) -> np.ndarray:
        return np.log(np.diff(reported, prepend=0))

    def _above(self, m: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        return expit(m[..., None] - np.insert(self.reported(shapes), 0, 0.0, axis=-1))

    def mean(self, m: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        return self._above(m, shapes).sum(axis=-1)

    def cdf(self, y: np.ndarray, m: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        above = self._above(m, shapes)
        return np.where(y < 0, 0.0, 1 - (above * (y[..., None] == np.arange(above.shape[-1]))).sum(axis=-1))

    def draw(self, m: np.ndarray, shapes: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return (ndtr(-noise)[..., None] < self._above(m, shapes)).sum(axis=-1).astype(float)

    def _rough_cuts(self, y: np.ndarray) -> np.ndarray:
        # Random effects flatten the marginal odds, typically to about half.
        cuts = 2 * logit(np.cumsum(np.bincount(y.astype(int)) + 0.5)[:-1] / (len(y) + (y.max() + 1) / 2))
        return cuts - cuts[:1]

    def rough_path(self, y: np.ndarray) -> np.ndarray:
        cuts = self._rough_cuts(y)
        edges = np.concatenate([[-6.0], cuts, [6.0 + cuts.max(initial=0)]])
        return ((edges[1:] + edges[:-1]) / 2)[y.astype(int)]

    def rough_shapes(self, y: np.ndarray, spread: float) -> np.ndarray:
        return self.shapes(self._rough_cuts(y)[1:])


class Poisson(Gaussian):
    """A count with mean exp(m)."""

    code = kernel.POISSON
    continuous = False

    def shape_names(self, levels: Sequence[str]) -> list[str]:
        return []

    def mean(self, m: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        return np.exp(m)

    def cdf(self, y: np.ndarray, m: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        return gammaincc(y + 1, np.exp(m))

    def draw(self, m: np.ndarray, shapes: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """By bisection on the distribution function."""
        quantile = np.clip(ndtr(noise), 1e-15, 1 - 1e-15)
        enough = np.ceil(np.exp(np.minimum(m, 30.0))) + 0 * quantile
        while (short := (self.cdf(enough, m, shapes) < quantile) & (enough < 1e15)).any():
            enough = np.where(short, 2 * enough + 1, enough)
        too_few = np.full_like(enough, -1.0)
        while (enough - too_few > 1).any():
            middle = np.ceil((enough + too_few) / 2)
            reached = (self.cdf(middle, m, shapes) >= quantile) | (middle == enough)
            enough, too_few = np.where(reached, middle, enough), np.where(reached, too_few, middle)
        return enough

    def rough_path(self, y: np.ndarray) -> np.ndarray:
        return np.log(y + 0.3)

    def rough_shapes(self, y: np.ndarray, spread: float) -> np.ndarray:
        return np.zeros(0)


class NegativeBinomial(Poisson):
    """A count with mean mu = exp(m) and variance mu + mu^2 / size."""

    code = kernel.NEGATIVE_BINOMIAL

    def shape_names(self, levels: Sequence[str]) -> list[str]:
        return ["size"]

    def cdf(self, y: np.ndarray, m: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        return betainc(np.exp(shapes[..., 0]), y + 1, expit(shapes[..., 0] - m))

    def rough_shapes(self, y: np.ndarray, spread: float) -> np.ndarray:
        return np.log([4 / spread**2])


Family = Gaussian
FAMILIES: dict[str, Family] = {
    "gaussian": Gaussian(),
    "student": Student(),
    "binomial": Ordinal(),
    "poisson": Poisson(),
    "negative_binomial": NegativeBinomial(),
    "ordinal": Ordinal(),
}
