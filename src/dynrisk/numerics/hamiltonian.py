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


class _Move(NamedTuple):
    """A proposal, and the rise in the energy (inf if it diverged): by the values, and by the gradients' work."""

    place: _Place
    rise: float
    rise_by_work: float


def _place(log_density: Objective, whitening: Whitening, z: np.ndarray) -> _Place:
    point = whitening.centre + whitening.root @ z
    values, gradients = log_density(point[None])
    return _Place(point, float(values[0]), gradients[0], z, gradients[0] @ whitening.root + z)


def _travel(at: Callable[[np.ndarray], _Place], place: _Place, momentum: np.ndarray, angle: float, steps: int) -> _Move:
    """Kick, turn and kick, `steps` times."""
    along, across, kick = cos(angle / steps), sin(angle / steps), tan(angle / steps / 2)
    start, kinetic, work = place, momentum @ momentum / 2, 0.0
    for _ in range(steps):
        last, momentum = place, momentum + kick * place.force
        place = at(along * last.z + across * momentum)
        momentum = along * momentum - across * last.z + kick * place.force
        work += (last.gradient + place.gradient) @ (place.point - last.point) / 2
        if not abs(momentum @ momentum / 2 - kinetic - place.value + start.value) < _DIVERGED:
            return _Move(place, inf, inf)
    gain = momentum @ momentum / 2 - kinetic
    return _Move(place, gain - place.value + start.value, gain - work)


def _acceptance(rise: float) -> float:
    return exp(-max(rise, 0.0)) if rise < inf else 0.0


class _Chain:
    """One chain's point, and its own random numbers, so that the number of threads changes nothing."""

    def __init__(self, log_density: Objective, whitening: Whitening, rng: np.random.Generator) -> None:
        """Start twice as dispersed as the density should be, but not so far up a steep side that no step is stable."""
        self.rng, z = rng, 2 * rng.standard_normal(len(whitening.centre))
        points = whitening.centre + np.outer(np.linspace(1, 0, 6), whitening.root @ z)
        with np.errstate(all="ignore"):
            values = log_density(points)[0]
        self.point = points[np.argmax(values[-1] - values < z @ z)]

    def here(self, log_density: Objective, whitening: Whitening) -> _Place:
        """Its point, evaluated."""
        return _place(log_density, whitening, np.linalg.solve(whitening.root, self.point - whitening.centre))

    def propose(self, here: _Place, log_density: Objective, whitening: Whitening, step: float) -> _Move:
        """One trajectory."""
        momentum, angle = self.rng.standard_normal(len(here.z)), self.rng.uniform(*_ANGLES)
        with np.errstate(all="ignore"):  # a move to where the density overflows is rejected
            return _travel(partial(_place, log_density, whitening), here, momentum, angle, ceil(angle / step))

    def advance(
        self, n: int, log_density: Objective, whitening: Whitening, step: float, noisy: bool
    ) -> list[np.ndarray]:
        """n transitions, as the fields of `Draws`."""
        here, rows = self.here(log_density, whitening), []
        for _ in range(n):
            move = self.propose(here, log_density, whitening, step)
            if self.rng.random() < _acceptance(move.rise):
                here = move.place
            rows.append((*here[:3], _acceptance(move.rise_by_work if noisy else move.rise), move.rise == inf))
        self.point = here.point
        return [np.array(field) for field in zip(*rows)]


class Sampler:
    """Chains that share a density, a whitening and a step. `advanced(n)` is told of each n transitions.

    The gradient of a `noisy` density is not quite the derivative of its value, which costs rejections that no step
    avoids. The draws stay exact, but the step is then tuned by the acceptance that the gradients alone imply.
    """

    def __init__(
        self,
        log_density: Objective,
        whitening: Whitening,
        streams: list[np.random.Generator],
        cores: int,
        advanced: Callable[[int], object] = lambda n: None,
        noisy: bool = False,
    ) -> None:
        self.log_density, self.whitening, self.step = log_density, whitening, _FIRST_STEP
        self.cores, self.advanced, self.noisy = cores, advanced, noisy
        self.chains = [_Chain(log_density, whitening, rng) for rng in streams]

    def _block(self, n: int) -> Draws:
        advance = partial(
            _Chain.advance,
            n=n,
            log_density=self.log_density,
            whitening=self.whitening,
            step=self.step,
            noisy=self.noisy,
        )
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

        The stand-in's gradients guide each trajectory, and the exact value at its end decides. So a draw takes one
        exact value and no exact gradient.
        """
        places, rows = [chain.here(self.log_density, self.whitening) for chain in self.chains], []
        values = exact(np.array([place.point for place in places]))

        def propose(k: int) -> _Move:
            return self.chains[k].propose(places[k], self.log_density, self.whitening, self.step)

        for _ in range(n):
            moves = in_threads(propose, range(len(places)), self.cores)
            ends = exact(np.array([(move.place if move.rise < inf else at).point for move, at in zip(moves, places)]))
            for k, (chain, move) in enumerate(zip(self.chains, moves)):
                rise = (
                    move.rise + (values[k] - places[k].value) - (ends[k] - move.place.value) if move.rise < inf else inf
                )
                if chain.rng.random() < _acceptance(rise):
                    places[k], values[k], chain.point = move.place, ends[k], move.place.point
                rows.append((places[k].point, values[k], places[k].gradient, _acceptance(rise), move.rise == inf))
            self.advanced(len(places))
        fields = (np.array(field) for field in zip(*rows))
        return Draws(*(field.reshape(n, len(places), *field.shape[1:]).swapaxes(0, 1) for field in fields))
