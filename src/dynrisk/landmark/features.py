"""What a landmark regression knows of a patient: covariates, and the markers' last values or their fitted paths."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dynrisk.cohort.histories import Histories
from dynrisk.formulas.design import Design, multiply
from dynrisk.formulas.strata import Strata
from dynrisk.markers.association import Association
from dynrisk.markers.mixed import MixedFit
from dynrisk.markers.summary import Label


@dataclass(frozen=True)
class Features:
    """The columns at a landmark, which is one time or one for each patient: those of each design, then the `terms`.

    `terms` are pairs of a name and a marker. They are the columns of the `associations`, or without a mixed model
    each marker's last value. `used` (causes, columns) says which columns each cause has.
    """

    landmark: Any
    time: str
    designs: tuple[Design, ...]
    strata: Strata
    terms: tuple[tuple[str, str], ...]
    used: np.ndarray
    mixed: MixedFit | None = None
    associations: tuple[Association, ...] = ()

    @property
    def labels(self) -> list[Label]:
        """The columns as rows of a summary, with no cause."""
        covariates = [Label("hazard", None, name) for design in self.designs for name in design.names]
        return covariates + [Label("association", None, *term) for term in self.terms]

    @property
    def names(self) -> list[str]:
        """The columns' names."""
        return [label.term for label in self.labels]

    @property
    def n_strata(self) -> int:
        """The number of baselines that each cause has."""
        return len(self.strata.levels)

    def stratum(self, histories: Histories) -> np.ndarray:
        """Each patient's, at the landmark."""
        return self.strata.of(known_at(histories, self.time, self.landmark), histories.ids)

    def columns(self, histories: Histories) -> np.ndarray:
        """Shape (patients, columns), at the mixed model's estimate."""
        if self.mixed is None:
            return np.column_stack([self._covariates(histories), *map(histories.last_value, range(len(self.terms)))])
        return self.redraw(histories)(self.mixed.theta[None])[0].T

    def redraw(self, histories: Histories) -> Callable[[np.ndarray], np.ndarray]:
        """A function from draws of the mixed model's parameters to the columns (draws, columns, patients)."""
        assert self.mixed is not None
        trajectory, covariates = self.mixed.trajectory, self._covariates(histories).T
        loadings = np.hstack([each.loadings(trajectory, histories, self.landmark) for each in self.associations])
        batch = trajectory.batch(histories)

        def columns(thetas: np.ndarray) -> np.ndarray:
            result = np.empty((len(thetas), self.used.shape[1], len(histories)))
            result[:, : len(covariates)] = covariates
            result[:, len(covariates) :] = (loadings @ np.swapaxes(batch.paths_at_mode(thetas), 1, 2)).T
            return result

        return columns

    def _covariates(self, histories: Histories) -> np.ndarray:
        data, ids = known_at(histories, self.time, self.landmark), histories.ids
        products = ([a + b for a, b in zip(d.of_time, d.of_covariates)] for d in self.designs)
        return np.hstack([multiply(p, data, d.memory, len(ids), ids) for p, d in zip(products, self.designs)])


def known_at(histories: Histories, time: str, landmark: Any, patient: np.ndarray | None = None) -> dict[str, Any]:
    """The covariates of patients (positions; by default all) at a landmark, which is the column `time`."""
    patient = np.arange(len(histories)) if patient is None else patient
    times = np.broadcast_to(np.asarray(landmark, dtype=float), len(patient))
    return {**histories.covariates_at(patient, times), time: times}
