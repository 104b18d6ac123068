"""A Cox cell's baseline hazards: Breslow's steps in memory, and a few fitted phases in a saved file.

One over a jump is the sum of relative hazards among those at risk, so two neighbouring jumps give away the patient
who left between them. A file therefore holds only as much of the curve as the risks need.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dynrisk.io.privacy import SMALLEST_GROUP
from dynrisk.kernels.product_limit import incidence, incidence_errors
from dynrisk.landmark.incidence import incidence_by_piece

_GOAL = 4e-4  # for the risks of the probes: under half of what is promised, for the patients who lie between them
_PHASES = (1, 2, 3, 4, 6, 8, 12, 16)
_LATTICE = 2.0**-11  # of the logarithms that are saved: it moves a risk by about 1e-4, and hides what lies below that
_MOST_STEPS = 96  # of the even steps that stand in for the phases where limits are found


@dataclass(frozen=True)
class Breslow:
    """`jumps` (steps, causes) in the order of the events, and their `variances` given the coefficients.

    `means` (steps, causes, columns) are those of the centred columns among those at risk, weighted by their hazards.
    `jump_draws` (draws, runs, causes) are perturbed jumps, summed over the runs of steps that begin at `runs`.
    """

    jumps: np.ndarray
    variances: np.ndarray
    means: np.ndarray
    runs: np.ndarray | None = None
    jump_draws: np.ndarray | None = None

    @property
    def steps(self) -> "Breslow":
        """The steps from which limits are found."""
        return self

    def risk(self, relative: np.ndarray) -> np.ndarray:
        """The product-limit incidence, for relative hazards (patients, causes)."""
        return incidence(relative[:, None], self.jumps[None])[:, 0]

    def standard_error(self, relative: np.ndarray, centred: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """The delta method's error of each incidence (patients, causes), from the jumps and from the coefficients.

        The coefficients, with covariance `roots` (causes, columns, columns), move each hazard by itself times the
        patient's `centred` columns less the `means`.
        """
        moves = self.jumps[..., None] * np.insert(self.means, 0, 1.0, axis=-1)
        noise, slopes = incidence_errors(relative, self.jumps, self.variances, moves)
        gradient = slopes[..., :1] * centred[:, None, None] - slopes[..., 1:]
        return np.sqrt(noise + (np.einsum("nkcp,cpq->nkcq", gradient, roots) ** 2).sum(axis=(2, 3)))

    def emptied(self) -> "Breslow":
        """With no steps."""
        jump_draws = None if self.jump_draws is None else self.jump_draws[:, :0]
        return Breslow(self.jumps[:0], self.variances[:0], self.means[:0], None, jump_draws)

    def moved(self, shift: np.ndarray, coefficients: np.ndarray, draws: np.ndarray | None) -> "Breslow":
        """The same hazards for a centre that lies `shift` further on."""
        factor, jump_draws = np.exp(coefficients @ shift), self.jump_draws
        if jump_draws is not None and draws is not None:
            jump_draws = jump_draws * np.exp(draws @ shift).T[:, None]
        return Breslow(self.jumps * factor, self.variances * factor**2, self.means - shift, self.runs, jump_draws)


@dataclass(frozen=True)
class Phases:
    """In each phase a cause's baseline gains `totals` in equal jumps of `sizes`. Both are (phases, causes).

    A patient with relative hazard r escapes the cause there with probability (1 - r size)^(total / size).
    For limits, `variance` (causes) is that of the whole baseline over its square, and `means` (causes, columns) are
    Breslow's over the window. With draws, `factors` (draws, causes) multiplies the whole baseline.
    """

    totals: np.ndarray
    sizes: np.ndarray
    variance: np.ndarray
    means: np.ndarray
    factors: np.ndarray | None = None

    @classmethod
    def of(cls, exact: Breslow, probes: np.ndarray, spreads: np.ndarray, draws: np.ndarray | None) -> "Phases":
        """The fewest phases that give the risks of patients whose relative hazards are `probes` (probes, causes).

        `spreads` (causes, columns) are the columns' SDs, and `draws` (causes, draws, terms) move the baselines.
        """
        whole = np.maximum(exact.jumps.sum(axis=0), 1e-100)
        variance = exact.variances.sum(axis=0) / whole**2
        means = np.einsum("jk,jkp->kp", exact.jumps / whole, exact.means)
        # The means are also close to those of the patients with events, so they are rounded to their sampling error.
        step = np.sqrt(variance)[:, None] * spreads
        means = np.round(means / np.where(step > 0, step, np.inf)) * step
        factors = None
        if exact.jump_draws is not None and draws is not None:
            factors = _reshuffled(exact.jump_draws.sum(axis=1) / whole, draws)
        return cls(*_fewest_phases(exact, probes), _on_lattice(variance, 2.0**-5), means, factors)

    def risk(self, relative: np.ndarray) -> np.ndarray:
        """The incidence, for relative hazards (patients, causes)."""
        return _risk(self.totals, self.sizes, relative)

    @cached_property
    def steps(self) -> Breslow:
        """Even steps with the same totals and the same uncertainty, from which limits are found."""
        each = _MOST_STEPS // len(self.totals)
        jumps, whole = np.repeat(self.totals / each, each, axis=0), self.totals.sum(axis=0)
        means = np.broadcast_to(self.means, (len(jumps), *self.means.shape))
        even = Breslow(jumps, jumps * whole * self.variance, means)
        if self.factors is None:
            return even
        # A draw's total is shared among the steps as it would be among independent events.
        shapes = jumps / np.maximum(whole * self.variance, 1e-100)
        shares = np.random.default_rng(0).gamma(shapes, size=(len(self.factors), *jumps.shape))
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-100)
        return replace(even, runs=np.arange(len(jumps)), jump_draws=shares * (whole * self.factors)[:, None])


def _risk(totals: np.ndarray, sizes: np.ndarray, relative: np.ndarray) -> np.ndarray:
    each = np.minimum(relative[:, None] * sizes, 1 - 1e-15)
    return incidence_by_piece(-totals / sizes * np.log1p(-each)).sum(axis=1)


def _on_lattice(values: np.ndarray, step: float) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.exp(np.round(np.log(values) / step) * step)


def _fewest_phases(exact: Breslow, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Totals and sizes that meet the goal, or else the closest. There are never enough of them to follow each step."""
    if not len(exact.jumps):
        return np.zeros((1, probes.shape[1])), np.ones((1, probes.shape[1]))
    wanted, tried = exact.risk(probes), []
    for count in (count for count in _PHASES if 2 * count <= len(exact.jumps) + 2):
        found = _least_squares(exact.jumps, count, probes, wanted)
        tried.append((np.abs(_risk(*found, probes) - wanted).max(), found))
        if tried[-1][0] < _GOAL:
            break
    return min(tried, key=lambda pair: pair[0])[1]


def _start(jumps: np.ndarray, count: int) -> np.ndarray:
    """Log totals and log sizes (2, count, causes) from counts of events and a trend, so that no single jump shows.

    Early phases are short, since the first events alone decide the fate of those at the highest risk.
    """
    number = np.arange(count)
    firsts = number + ((len(jumps) - count) * (number / count) ** 3).astype(int)
    middles = (firsts + np.append(firsts[1:], len(jumps)) - 1) / 2
    sizes = np.empty((count, jumps.shape[1]))
    for size, own in zip(sizes.T, jumps.T):
        steps = np.flatnonzero(own)
        size[:] = np.exp(np.polyval(np.polyfit(steps, np.log(own[steps]), int(len(steps) >= SMALLEST_GROUP)), middles))
    totals = sizes * (np.add.reduceat(np.sign(jumps), firsts) + 0.05)
    return np.log([totals * jumps.sum(axis=0) / totals.sum(axis=0), sizes])


def _least_squares(
    jumps: np.ndarray, count: int, probes: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit `count` phases to the probes' risks."""
    from scipy.optimize import least_squares

    seen = jumps.any(axis=0)
    start = _start(jumps[:, seen], count)

    def phases(moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals, sizes = np.zeros((count, jumps.shape[1])), np.ones((count, jumps.shape[1]))
        totals[:, seen], sizes[:, seen] = np.exp(start + np.clip(moves, -50, 50).reshape(start.shape))
        return totals, sizes

    def errors(moves: np.ndarray) -> np.ndarray:
        # The second part holds at the start whatever the risks leave open.
        return np.append(_risk(*phases(moves), probes) - wanted, _GOAL / 2 * moves)

    totals, sizes = phases(least_squares(errors, np.zeros(start.size), ftol=1e-3, max_nfev=80).x)
    return _on_lattice(totals, _LATTICE), _on_lattice(sizes, _LATTICE)


def _reshuffled(factors: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The baselines' `factors` (draws, causes), with their residuals from the drawn parameters dealt out anew.

    Whoever knows the seed knows each patient's weight in each draw, and from the true pairs could solve for them.
    """
    result, rng = np.ones_like(factors), np.random.default_rng(0)
    for k in np.flatnonzero(factors.all(axis=0)):
        varying = draws[k][:, np.ptp(draws[k], axis=0) > 0]
        design = np.insert((varying - varying.mean(axis=0)) / varying.std(axis=0), 0, 1.0, axis=1)
        fitted = np.exp(design @ np.linalg.lstsq(design, np.log(factors[:, k]))[0])
        result[:, k] = fitted * rng.permutation(np.sort(factors[:, k] / fitted))
    return result
