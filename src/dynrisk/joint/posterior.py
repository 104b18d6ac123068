"""A joint model's posterior draws."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.arguments import check_interval
from dynrisk.joint.diagnostics import diagnose, highest_density, inference_data
from dynrisk.joint.evidence import Evidence
from dynrisk.joint.prediction import JointPredictor
from dynrisk.joint.priors import Priors
from dynrisk.joint.specification import Specification
from dynrisk.joint.structure import Structure
from dynrisk.markers.summary import from_reported, labelled, reported


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(JointPredictor):
    """Made by `JointModel.sample`. `draws` is theta (chains, draws, parameters); `fingerprint` identifies the data."""

    model: Specification
    structure: Structure
    priors: Priors
    draws: np.ndarray
    diverging: np.ndarray
    ess: np.ndarray
    rhat: np.ndarray
    evidence: Evidence
    fingerprint: str
    quadrature_error: float

    @cached_property
    def problem(self) -> str:  # type: ignore[override]
        """Why the chains should not be trusted; empty if they converged."""
        return diagnose(self.structure, self.ess, self.rhat, self.diverging, self.quadrature_error)

    @cached_property
    def theta(self) -> np.ndarray:  # type: ignore[override]
        """The posterior means of the coefficients, sigma and D."""
        trajectory = self.structure.trajectory
        return from_reported(trajectory, reported(trajectory, self.draws).mean(axis=(0, 1)))

    def thetas(self, n: int) -> np.ndarray:
        """At most n draws, evenly spaced through the chains."""
        flat = self.draws.reshape(-1, self.draws.shape[2])
        return flat[np.arange(min(n, len(flat))) * len(flat) // min(n, len(flat))]

    def parameters(self) -> pd.DataFrame:
        """The draws.

        Returns
        -------
        DataFrame
            A row for each draw, chain after chain, and columns by part, cause and term.

        Examples
        --------
        >>> float((posterior.parameters()["association", "death", "value"] > 0).mean())
        1.0
        """
        columns = self.parameter_index()
        return pd.DataFrame(reported(self.structure.trajectory, self.draws).reshape(-1, len(columns)), columns=columns)

    def summary(self, interval: float = 0.95) -> pd.DataFrame:
        """The posterior of each parameter.

        Parameters
        ----------
        interval
            The level of the limits.

        Returns
        -------
        DataFrame
            part, marker, cause, term, estimate (the mean), se (the SD), lower and upper (the shortest interval), ess
            (the effective sample size) and rhat.

        Examples
        --------
        >>> row = posterior.summary().set_index("term").loc["value"]
        >>> bool(row.lower < 0.8 < row.upper)  # the true association
        True
        """
        self.warn_unless_converged()
        check_interval(interval)
        draws = self.parameters().to_numpy()
        lower, upper = highest_density(draws, interval)
        moments = {"estimate": draws.mean(axis=0), "se": draws.std(axis=0, ddof=1)}
        return labelled(self.structure.labels, **moments, lower=lower, upper=upper, ess=self.ess, rhat=self.rhat)

    def vcov(self) -> pd.DataFrame:
        """The covariance of the draws.

        Returns
        -------
        DataFrame
            Rows and columns are those of `summary()`, by part, cause and term.

        Examples
        --------
        >>> np.allclose(np.diag(posterior.vcov()), posterior.summary().se ** 2)
        True
        """
        self.warn_unless_converged()
        return self.parameters().cov()

    def to_arviz(self) -> Any:
        """The chains, for ArviZ's trace plots and diagnostics.

        Returns
        -------
        InferenceData
            With one variable for each part of the summary.

        Examples
        --------
        >>> posterior.to_arviz().posterior.sizes["chain"]
        4
        """
        self.warn_unless_converged()
        values, labels = reported(self.structure.trajectory, self.draws), self.parameter_index()
        parts = {part: [i for i, label in enumerate(labels) if label[0] == part] for part, _, _ in labels}
        return inference_data(
            posterior={part: values[..., slots] for part, slots in parts.items()},
            sample_stats={"diverging": self.diverging},
            dims={part: [f"{part}_term"] for part in parts},
            coords={
                f"{part}_term": [": ".join(filter(None, labels[i][1:])) for i in slots] for part, slots in parts.items()
            },
        )
