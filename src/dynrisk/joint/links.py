"""The hazards' terms, reduced to a few functions of time that all of them share.

Every covariate and association column is a sum of (function of time) x (a patient's multiplier) x (a coefficient of
their paths, or 1). Most of those functions are combinations of others: seven markers that are lines still need only 1
and t. Keeping an independent few is what makes the integral small.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from dynrisk.cohort.histories import Histories
from dynrisk.formulas.design import Design, Product, multiply
from dynrisk.markers.association import Association, Feature
from dynrisk.markers.trajectory import Trajectory

_DEPENDENT = 1e-7  # relative: above the error of a differenced slope, below any effect that data could show


@dataclass(frozen=True)
class Hazard:
    """One cause's terms. `strata` are the factors whose levels each have their own baseline."""

    covariates: Design
    association: Association
    strata: tuple[str, ...] = ()


class _Function(NamedTuple):
    """A column's own function of time and varying covariates, times a feature of one function of a path, if any."""

    column: int
    design: int
    of_time: Product
    of_varying: Product
    feature: Feature | None
    source: int  # among the paths' coefficients; K stands for the constant 1


class Links:
    """`weights` (columns, R, K + 1) takes each column, over all causes in turn, to the R functions that are kept.

    `grid` are times close enough to tell any two functions apart.
    """

    def __init__(self, trajectory: Trajectory, hazards: Sequence[Hazard], grid: np.ndarray) -> None:
        self._trajectory, self._time, constant = trajectory, trajectory.paths[0].time, trajectory.n_functions
        self._designs = [design for h in hazards for design in (h.covariates, h.association.design)]
        self._parts = [design.parts(trajectory.paths[0].varying) for design in self._designs]
        features = [f for h in hazards for f in (*[None] * len(h.covariates.names), *h.association.features)]
        columns = [
            (number, of_time, of_varying)
            for number, (design, parts) in enumerate(zip(self._designs, self._parts))
            for of_time, of_varying in zip(design.of_time, parts[1])
        ]
        self.cause = np.array([number // 2 for number, _, _ in columns], dtype=int)
        self.is_association = np.array([feature is not None for feature in features], dtype=bool)
        functions = [
            _Function(i, *column, feature, source)
            for i, (column, feature) in enumerate(zip(columns, features, strict=True))
            for source in (np.arange(constant)[trajectory.spans[feature.marker].functions] if feature else [constant])
        ]
        # Those with a random coefficient come first, so that as few as possible have one. Values are the most exact.
        random = trajectory.index.random[:, 0]
        functions.sort(key=lambda f: (f.source not in random, f.feature is not None and f.feature.kind != "value"))
        self._kept, combinations = self._independent(functions, self._evaluate(functions, grid, None))
        self.weights = np.zeros((len(columns), len(self._kept), constant + 1))
        for function, combination in zip(functions, combinations):
            self.weights[function.column, :, function.source] = combination[: len(self._kept)]
        self.shared = all(self._kind(function) == () for function in self._kept)
        """Whether the functions are the same for every patient."""

    def _kind(self, function: _Function) -> tuple:
        """Functions can combine only if they follow the same varying covariates in the same way."""
        own = (function.design, function.of_varying) if function.of_varying else ()
        if (feature := function.feature) is None:
            return own
        local = function.source - self._trajectory.spans[feature.marker].functions.start
        return (*own, feature, local) if self._trajectory.paths[feature.marker].functions[local][1] else own

    def _independent(self, functions: list[_Function], values: np.ndarray) -> tuple[list[_Function], np.ndarray]:
        """Those that earlier ones do not span, and every function as a combination of them."""
        kept: list[int] = []
        kinds, sizes = [self._kind(function) for function in functions], np.linalg.norm(values, axis=0)
        unit, combinations = values / np.where(sizes > 0, sizes, 1), np.zeros((len(functions), len(functions)))
        for i in np.flatnonzero(sizes):
            places = np.array([place for place, k in enumerate(kept) if kinds[k] == kinds[i]], dtype=int)
            like = np.array(kept, dtype=int)[places]
            shares = np.linalg.lstsq(unit[:, like], unit[:, i])[0]
            if np.linalg.norm(unit[:, i] - unit[:, like] @ shares) < _DEPENDENT:
                combinations[i, places] = np.where(np.abs(shares) < _DEPENDENT, 0, shares) * sizes[i] / sizes[like]
            else:
                combinations[i, len(kept)] = 1.0
                kept.append(int(i))
        return [functions[i] for i in kept], combinations

    def _evaluate(
        self, functions: list[_Function], times: np.ndarray, whose: tuple[Histories, np.ndarray] | None
    ) -> np.ndarray:
        data = {self._time: times}
        if whose is not None:
            data |= whose[0].covariates_at(whose[1], times, just_before=True)

        @cache
        def basis(feature: Feature) -> np.ndarray:
            return self._trajectory.paths[feature.marker].basis(times, feature.kind, feature.over, whose, True)

        result = np.empty((len(functions), len(times)))
        for out, function in zip(result, functions):
            product = function.of_time if whose is None else function.of_time + function.of_varying
            out[:] = multiply([product], data, self._designs[function.design].memory, len(times))[:, 0]
            if (feature := function.feature) is not None:
                out *= basis(feature)[:, function.source - self._trajectory.spans[feature.marker].functions.start]
        return result.T

    def functions(self, histories: Histories, patient: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The R functions for patients (positions) at times: shape (rows, R). Covariates are those just before."""
        return self._evaluate(self._kept, times, None if self.shared else (histories, patient))

    def on_grid(self, histories: Histories, times: np.ndarray) -> np.ndarray:
        """The same at one list of times, or a row for each patient: shape (patients or 1, times, R)."""
        times = np.atleast_2d(times) if self.shared else np.broadcast_to(times, (len(histories), times.shape[-1]))
        patient = np.arange(len(times)).repeat(times.shape[1])
        return self.functions(histories, patient, times.ravel()).reshape(*times.shape, len(self._kept))

    def multipliers(self, histories: Histories) -> np.ndarray:
        """Each column's function of the constant covariates: shape (patients, columns)."""
        each = zip(self._designs, self._parts)
        return np.hstack(
            [multiply(p[0], histories.covariates, d.memory, len(histories), histories.ids) for d, p in each]
        )

    def coefficients(self, histories: Histories, path: np.ndarray) -> np.ndarray:
        """Each column's coefficients of the R functions, for known paths (patients, K): (patients, columns, R)."""
        sources = np.column_stack([path, np.ones(len(path))])
        return np.tensordot(sources, self.weights, (1, 2)) * self.multipliers(histories)[..., None]

    def columns(self, histories: Histories, path: np.ndarray, times: np.ndarray) -> np.ndarray:
        """What each coefficient of the hazards multiplies: shape (patients, times, columns)."""
        return self.on_grid(histories, times) @ np.swapaxes(self.coefficients(histories, path), 1, 2)
