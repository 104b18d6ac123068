"""The learning data of one landmark: those still at risk, and their visits so far."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dynrisk.cohort.histories import Histories
from dynrisk.cohort.time import at_or_before
from dynrisk.formulas.design import require_independent
from dynrisk.landmark.features import Features
from dynrisk.landmark.regression import Regression


@dataclass(frozen=True)
class RiskSet:
    """Patients in order of their follow-up. `standard` holds their columns less `centre`, over `scale`."""

    features: Features
    histories: Histories
    time: np.ndarray
    cause: np.ndarray
    standard: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, features: Features, histories: Histories, time: np.ndarray, cause: np.ndarray) -> "RiskSet":
        """Compute the columns, and refuse those that cannot be told apart."""
        columns, names = features.columns(histories), np.array(features.names)
        for used in np.unique(features.used, axis=0):
            with_one = np.column_stack([np.ones(len(time)), columns[:, used]])
            require_independent(with_one, ["Intercept", *names[used].tolist()], "the landmark regression")
        centre, scale = columns.mean(axis=0), columns.std(axis=0)
        return cls(features, histories, time, cause, (columns - centre) / scale, centre, scale)

    def causes_within(self, horizon: float) -> np.ndarray:
        """Each patient's cause, or 0 if they had no event by the window's end."""
        return self.cause * at_or_before(self.time, self.features.landmark + horizon)

    def regress(
        self, fit: Callable[[int, np.ndarray], Regression], intercept: bool = False
    ) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
        """Call `fit(cause from 0, its standardised columns)` for each cause.

        Returns coefficients (causes, columns) in the data's units, with zeros where a cause lacks the column;
        their roots (causes, columns, columns); and the flags.
        """
        columns, scale, used = self.standard, self.scale, self.features.used
        if intercept:
            columns, scale = np.insert(columns, 0, 1.0, axis=1), np.append(1.0, scale)
            used = np.insert(used, 0, True, axis=1)
        coefficients, roots, flags = np.zeros(used.shape), np.zeros((*used.shape, len(scale))), []
        for cause, own in enumerate(used):
            found = fit(cause, np.ascontiguousarray(columns[:, own]))
            coefficients[cause, own], roots[cause][np.ix_(own, own)] = found.coefficients, found.root
            flags.append(found.flag)
        return coefficients / scale, roots / scale[:, None], tuple(flags)
