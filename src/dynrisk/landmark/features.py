"""What a landmark regression knows of a patient: covariates, and the marker's last value or its fitted path."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dynrisk.cohort.histories import Histories
from dynrisk.formulas.design import Design
from dynrisk.markers.mixed import MixedFit

LAST_VALUE = "last value"


@dataclass(frozen=True)
class Features:
    """The columns at one landmark: those of each design, then the marker's `terms`.

    `used` (causes, columns) says which of them each cause has. Without a mixed model the one term is the last value.
    """

    landmark: float
    designs: tuple[Design, ...]
    terms: tuple[str, ...]
    mixed: MixedFit | None
    used: np.ndarray

    @property
    def names(self) -> list[str]:
        """The columns' names."""
        return [*(name for design in self.designs for name in design.names), *self.terms]

    @property
    def n_strata(self) -> int:
        """The number of baselines that each cause has."""
        return 1

    def stratum(self, histories: Histories) -> np.ndarray:
        """Each patient's."""
        return np.zeros(len(histories), dtype=int)

    def covariates(self, histories: Histories) -> np.ndarray:
        """Shape (patients, covariate columns)."""
        return np.hstack([d.covariate_columns(histories.covariates, histories.ids) for d in self.designs])

    def columns(self, histories: Histories) -> np.ndarray:
        """Shape (patients, columns), at the mixed model's estimate."""
        if self.mixed is None:
            return np.column_stack([self.covariates(histories), histories.last_value()])
        return self.redraw(histories)(self.mixed.theta[None])[0].T

    def redraw(self, histories: Histories) -> Callable[[np.ndarray], np.ndarray]:
        """A function from draws of the mixed model's parameters to the columns (draws, columns, patients)."""
        assert self.mixed is not None
        trajectory, covariates = self.mixed.trajectory, self.covariates(histories).T
        batch, basis = (
            trajectory.batch(histories),
            np.array([trajectory.paths[0].of_time(self.landmark, t) for t in self.terms]),
        )

        def columns(thetas: np.ndarray) -> np.ndarray:
            result = np.empty((len(thetas), len(covariates) + len(basis), batch.size))
            result[:, : len(covariates)] = covariates
            result[:, len(covariates) :] = basis @ batch.paths_at_mode(thetas).transpose(1, 2, 0)
            return result

        return columns
