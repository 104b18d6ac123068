"""Hamiltonian Monte Carlo for a density that is close to a normal one.

In coordinates z that make it nearly standard normal, log density = -z'z/2 + r(z). The first part turns z and its
momentum round a circle, which is followed exactly; only the small remainder r is integrated numerically. So a draw
takes two or three gradients where the leapfrog takes seven. A Metropolis step keeps the draws exact whatever the
density. This is the split Hamiltonian Monte Carlo of Shahbaba, Lan, Johnson and Neal (2014).
"""

from collections.abc import Callable
from functools import partial
from math import ceil, cos, exp, inf, pi, sin, tan
from typing import NamedTuple

import numpy as np

from dynrisk.numerics.optimise import Objective
from dynrisk.runtime import in_threads

# A quarter turn makes a normal draw independent of the last. The extra serves directions that are wider than they
# seemed, and a random angle cannot fall in step with any of them.
_ANGLES = (0.45 * pi, 0.8 * pi)
_FIRST_STEP = 0.4  # short, as the chains start far out
_SHORTEST_STEP = 0.02  # bounds a draw's cost at about a hundred gradients
_DIVERGED = 1000.0  # a change in the energy, as in Stan
_TUNING_BLOCK = 10  # transitions between changes of the step
_BLOCK = 100  # and between chances to interrupt


class Draws(NamedTuple):
    """Transitions of the chains. Each array is (chains, draws, ...)."""

    points: np.ndarray
    values: np.ndarray
    gradients: np.ndarray
    acceptance: np.ndarray
    diverging: np.ndarray

    @classmethod
    def joined(cls, blocks: list["Draws"]) -> "Draws":
        """Consecutive blocks as one."""
        return cls(*(np.concatenate(arrays, axis=1) for arrays in zip(*blocks)))

    @property
    def pooled(self) -> np.ndarray:
        """The points of one chain after another: shape (chains x draws, parameters)."""
        return self.points.reshape(-1, self.points.shape[2])


class Whitening(NamedTuple):
    """x = centre + root z."""

    centre: np.ndarray
    root: np.ndarray

    def fitted_to(self, draws: Draws) -> "Whitening":
        """The whitening under which the gradients at the draws are closest to a standard normal's.

        Its covariance S solves S B S = A, where A is the covariance of the draws and B that of their gradients.
        For a normal density that needs hardly more draws than parameters, where A alone would need thousands.
        """
        size = len(self.centre)
        z = np.linalg.solve(self.root, (draws.pooled - self.centre).T)
        gradients = (draws.gradients.reshape(-1, size) @ self.root).T
        # The old whitening counts as a few draws, so that it stands in any direction that was not explored.
        a, b = (np.cov(each) + np.eye(size) * 10 / z.shape[1] for each in (z, gradients))
        half = _power(b, 0.5)
        return Whitening(
            self.centre + self.root @ z.mean(axis=1), self.root @ np.linalg.solve(half, _power(half @ a @ half, 0.25))
        )


def _power(matrix: np.ndarray, power: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values**power @ vectors.T


class _Place(NamedTuple):
    point: np.ndarray
    value: float
    gradient: np.ndarray
    z: np.ndarray
    force: np.ndarray  # the gradient of r


def _travel(
    at: Callable[[np.ndarray], _Place], place: _Place, momentum: np.ndarray, angle: float, steps: int
) -> tuple[_Place, float]:
    """Kick, turn and kick, `steps` times. Returns the end and the rise in the energy, which is inf if it diverged."""
    along, across, kick = cos(angle / steps), sin(angle / steps), tan(angle / steps / 2)
    energy = momentum @ momentum / 2 - place.value
    for _ in range(steps):
        z, momentum = place.z, momentum + kick * place.force
        place = at(along * z + across * momentum)
        momentum = along * momentum - across * z + kick * place.force
        rise = momentum @ momentum / 2 - place.value - energy
        if not abs(rise) < _DIVERGED:
            return place, inf
    return place, rise


class _Chain:
    """One chain's point, and its own random numbers, so that the number of threads changes nothing."""

    def __init__(self, log_density: Objective, whitening: Whitening, rng: np.random.Generator) -> None:
        """Start twice as dispersed as the density should be, but not so far up a steep side that no step is stable."""
        self.rng, z = rng, 2 * rng.standard_normal(len(whitening.centre))
        points = whitening.centre + np.outer(np.linspace(1, 0, 6), whitening.root @ z)
        with np.errstate(all="ignore"):
            values = log_density(points)[0]
        self.point = points[np.argmax(values[-1] - values < z @ z)]

    def advance(self, n: int, log_density: Objective, whitening: Whitening, step: float) -> list[np.ndarray]:
        """n transitions, as the fields of `Draws`."""
        centre, root = whitening

        def at(z: np.ndarray) -> _Place:
            point = centre + root @ z
            values, gradients = log_density(point[None])
            return _Place(point, float(values[0]), gradients[0], z, gradients[0] @ root + z)

        rows = []
        with np.errstate(all="ignore"):  # a move to where the density overflows is rejected
            here = at(np.linalg.solve(root, self.point - centre))
            for _ in range(n):
                momentum, angle = self.rng.standard_normal(len(centre)), self.rng.uniform(*_ANGLES)
                there, rise = _travel(at, here, momentum, angle, ceil(angle / step))
                acceptance = 0.0 if rise == inf else exp(-max(rise, 0.0))
                if self.rng.random() < acceptance:
                    here = there
                rows.append((here.point, here.value, here.gradient, acceptance, rise == inf))
        self.point = here.point
        return [np.array(field) for field in zip(*rows)]


class Sampler:
    """Chains that share a density, a whitening and a step. `advanced(n)` is told of each n transitions."""

    def __init__(
        self,
        log_density: Objective,
        whitening: Whitening,
        streams: list[np.random.Generator],
        cores: int,
        advanced: Callable[[int], object] = lambda n: None,
    ) -> None:
        self.log_density, self.whitening, self.step = log_density, whitening, _FIRST_STEP
        self.cores, self.advanced = cores, advanced
        self.chains = [_Chain(log_density, whitening, rng) for rng in streams]

    def _block(self, n: int) -> Draws:
        advance = partial(_Chain.advance, n=n, log_density=self.log_density, whitening=self.whitening, step=self.step)
        block = Draws(*map(np.array, zip(*in_threads(advance, self.chains, self.cores))))
        self.advanced(block.values.size)
        return block

    def tune(self, n: int, acceptance: float) -> Draws:
        """About n transitions that bring the step to a mean `acceptance`. They are no sample of the density."""
        blocks = []
        for count in range(1, n // _TUNING_BLOCK + 1):
            blocks.append(self._block(_TUNING_BLOCK))
            # Rejections grow as the step squared. Later blocks count for less, so that the step settles.
            ratio = np.clip((1 - acceptance) / (1 - blocks[-1].acceptance.mean() + 1e-9), 1 / 4, 4)
            self.step = float(np.clip(self.step * ratio ** (1 / (count + 1)), _SHORTEST_STEP, _ANGLES[1]))
        return Draws.joined(blocks)

    def draw(self, n: int) -> Draws:
        """n transitions of each chain, with nothing adapted."""
        return Draws.joined([self._block(min(_BLOCK, n - done)) for done in range(0, n, _BLOCK)])

    def draw_guided(self, n: int, exact: Callable[[np.ndarray], np.ndarray]) -> Draws:
        """n transitions for the `exact` log density, of which the sampler's own is a cheap stand-in.

        Each transition of the stand-in is a proposal, accepted by what the stand-in misses. So a draw takes one exact
        value and no exact gradient.
        """
        held, missed, blocks = self._block(1), np.full(len(self.chains), -np.inf), []
        for _ in range(n):
            moved = self._block(1)
            with np.errstate(invalid="ignore"):
                missed_there = exact(moved.pooled) - moved.values[:, 0]
                accepted = np.log([chain.rng.random() for chain in self.chains]) < missed_there - missed
            missed = np.where(accepted, missed_there, missed)
            held = Draws(*(np.where(accepted, new.T, old.T).T for new, old in zip(moved, held)))
            for chain, point in zip(self.chains, held.pooled):
                chain.point = point
            blocks.append(
                held._replace(values=held.values + missed[:, None], acceptance=moved.acceptance * accepted[:, None])
            )
        return Draws.joined(blocks)
