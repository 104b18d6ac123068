"""What a landmark regression knows of a patient: covariates, and the marker's last value or its fitted path."""

from dataclasses import dataclass

import numpy as np

from dynrisk.data.formulas import Design
from dynrisk.data.histories import Histories
from dynrisk.mixed.model import MixedFit

LAST_VALUE = "last value"


def last_values(histories: Histories) -> np.ndarray:
    """The marker at each patient's last visit (the mean, if it was measured twice then), or NaN."""
    last = histories.time == histories.last_visit[histories.patient]
    patient, n = histories.patient[last], len(histories)
    counts = np.bincount(patient, minlength=n)
    return np.bincount(patient, histories.value[last], n) / np.where(counts > 0, counts, np.nan)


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

    def covariates(self, histories: Histories) -> np.ndarray:
        """Shape (patients, covariate columns)."""
        return np.hstack([d.covariate_columns(histories.covariates, histories.ids) for d in self.designs])

    def columns(self, histories: Histories) -> np.ndarray:
        """Shape (patients, columns), at the mixed model's estimate."""
        if self.mixed is None:
            return np.column_stack([self.covariates(histories), last_values(histories)])
        paths = self.mixed.trajectory.batch(histories).paths_at_mode(self.mixed.theta)[:, 0]
        return np.hstack([self.covariates(histories), paths @ self.basis.T])

    @property
    def basis(self) -> np.ndarray:
        """From a path's coefficients to the marker's terms at the landmark: shape (terms, K)."""
        assert self.mixed is not None
        return np.array([self.mixed.trajectory.basis(self.landmark, term) for term in self.terms])


class Redrawn:
    """Patients' columns under draws of the mixed model's parameters, each of which gives them another path."""

    def __init__(self, features: Features, histories: Histories) -> None:
        assert features.mixed is not None
        self.covariates, self.basis = features.covariates(histories), features.basis
        self.batch = features.mixed.trajectory.batch(histories)

    def use(self, thetas: np.ndarray) -> None:
        """Find every patient's path under each of these draws."""
        self.paths = np.ascontiguousarray(np.moveaxis(self.batch.paths_at_mode(thetas), -1, 0))

    def predictor(self, coefficients: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """(columns - centre)'coefficients, for coefficients (draws, columns): shape (patients, draws)."""
        p = self.covariates.shape[1]
        result = self.covariates @ coefficients[:, :p].T
        result -= coefficients @ centre
        for path, weight in zip(self.paths, self.basis.T @ coefficients[:, p:].T):
            result += path * weight
        return result
