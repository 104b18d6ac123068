"""Bayesian model averaging, with weights for each patient and time (the thesis's 5.3)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from dynrisk.arguments import finite_number
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs, Patients
from dynrisk.errors import InputError
from dynrisk.joint.likelihood import event_free, log_likelihoods
from dynrisk.joint.posterior import Posterior
from dynrisk.joint.prediction import DRAWS, Mixture
from dynrisk.selection.criteria import require_comparable


@dataclass(frozen=True, eq=False, repr=False)
class ModelAverage(Mixture):
    """Posteriors for the same data, weighted by p(cohort | model) x p(patient's visits, T > t | cohort, model).

    It predicts and plans like a single posterior. See Rizopoulos et al. (2014), JASA 109, 1385-1397.

    Parameters
    ----------
    posteriors
        By name. They must have been fitted to the same rows, with the same transforms of the markers.

    Examples
    --------
    >>> area = dr.JointModel("y ~ time + time:drug", hazard="~ drug", association="area").sample(cohort)
    >>> average = ModelAverage({"value": posterior, "area": area})
    >>> average.weights(patient, landmark=2).idxmax()
    'value'
    """

    posteriors: Mapping[str, Posterior]

    def __post_init__(self) -> None:
        require_comparable(self.posteriors)
        object.__setattr__(self, "posteriors", dict(self.posteriors))
        for member in self.members:
            shared = member.inputs.levels.keys() & self.inputs.levels.keys()
            same_levels = all(member.inputs.levels[name] == self.inputs.levels[name] for name in shared)
            if (member.causes, member.inputs.layout) != (self.causes, self.inputs.layout) or not same_levels:
                raise InputError(
                    "Averaged models must have the same causes in the same order, and read each column alike."
                )

    @property
    def members(self) -> Sequence[Posterior]:
        """The posteriors."""
        return list(self.posteriors.values())

    @cached_property
    def inputs(self) -> Inputs:  # type: ignore[override]
        """All that any of the models reads."""
        each = [member.inputs for member in self.members]
        levels, ranges = (
            {k: v for inputs in each for k, v in getattr(inputs, name).items()} for name in ("levels", "ranges")
        )
        varying = tuple(dict.fromkeys(name for inputs in each for name in inputs.varying))
        return replace(each[0], levels=levels, ranges=ranges, varying=varying)

    def evidence(self) -> pd.DataFrame:
        """Each model's marginal likelihood, p(cohort | model).

        Returns
        -------
        DataFrame
            model, log_evidence (by bridge sampling), se (its Monte Carlo error), laplace (for comparison) and weight
            (before any patient's visits).

        Examples
        --------
        >>> ModelAverage({"a": posterior, "b": posterior}).evidence().weight.tolist()
        [0.5, 0.5]
        """
        rows = [(name, p.evidence.value, p.evidence.se, p.evidence.laplace) for name, p in self.posteriors.items()]
        table = pd.DataFrame(rows, columns=["model", "log_evidence", "se", "laplace"])
        return table.assign(weight=softmax(table.log_evidence))

    def member_weights(self, histories: Histories, landmark: float | np.ndarray, draws: int = DRAWS) -> np.ndarray:
        """Shape (patients, models), for histories that end at the landmark."""
        log_weights, outcomes = [], event_free(len(histories), landmark)
        for member in self.members:
            given_theta = log_likelihoods(member.structure, histories, outcomes, member.theta, member.thetas(draws))
            log_weights.append(member.evidence.value + logsumexp(given_theta, axis=1) - np.log(given_theta.shape[1]))
        return softmax(np.transpose(log_weights), axis=1)

    def weights(self, patient: Patients, landmark: float) -> pd.Series:
        """The models' posterior probabilities for one patient.

        Parameters
        ----------
        patient, landmark
            Their visits and covariates, and the time up to which those count.

        Returns
        -------
        Series
            By model.

        Examples
        --------
        >>> ModelAverage({"a": posterior, "b": posterior}).weights(patient, landmark=2).tolist()
        [0.5, 0.5]
        """
        landmark = finite_number(landmark, "landmark")
        history = self.read_one(patient, landmark)
        return pd.Series(
            self.member_weights(history, landmark)[0], pd.Index(self.posteriors, name="model"), name="weight"
        )

    def __repr__(self) -> str:
        return f"ModelAverage({', '.join(map(str, self.posteriors))})"
