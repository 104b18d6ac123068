"""The joint model as a user states it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dynrisk.arguments import finite_number, finite_numbers
from dynrisk.cohort.causes import by_cause, every_value
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs, Reading
from dynrisk.cohort.layout import Layout
from dynrisk.errors import InputError
from dynrisk.formulas.design import Design, Term, both_sides, right_side
from dynrisk.formulas.expressions import Memory, evaluate, variables
from dynrisk.joint.baseline import given_knots, p_spline_knots, regression_knots
from dynrisk.joint.structure import Structure
from dynrisk.markers.trajectory import Trajectory, association_terms

if TYPE_CHECKING:
    from dynrisk.joint.fit import Fit
    from dynrisk.joint.posterior import Posterior
    from dynrisk.joint.priors import Priors
    from dynrisk.joint.truth import Truth

MOST_BASELINE_KNOTS = 50


@dataclass(frozen=True)
class JointModel:
    """A linear mixed model for a marker, joined to a hazard for each cause.

        y(t) = m(t) + error,   m(t) = x(t)'beta + z(t)'b,   b ~ N(0, D)
        log hazard(t) = cubic B-spline(t) + w'gamma + alpha'(m(t), m'(t), integral of m from 0 to t)

    See Rizopoulos (2012), Joint Models for Longitudinal and Time-to-Event Data.

    Parameters
    ----------
    marker, random
        Formulas for x and z, such as `"log(bili) ~ ns(year, df=2) + age"` and `"~ ns(year, df=2)"`.
    hazard
        A formula of baseline covariates, or a dict of them by cause.
    association
        Any of "value", "slope" and "area", or a dict of such lists by cause. Each cause has its own coefficients.
    baseline_knots
        The interior knots of the log baseline hazard. None chooses them.
    association_factor
        A function of time, such as `"log(1 + time)"`, that multiplies every association term.
    """

    marker: str
    random: str = "~ 1"
    hazard: str | Mapping[str, str] = "~ 1"
    association: str | Sequence[str] | Mapping[str, str | Sequence[str]] = "value"
    baseline_knots: Sequence[float] | None = None
    association_factor: str | None = None

    def __post_init__(self) -> None:
        self.terms()
        for association in every_value(self.association):
            association_terms(association)
        if self.baseline_knots is not None:
            if np.ndim(self.baseline_knots) != 1 or len(self.baseline_knots) > MOST_BASELINE_KNOTS:
                raise InputError(f"baseline_knots is a list of at most {MOST_BASELINE_KNOTS} times, or None.")
            knots = [finite_numbers(knot, "baseline_knots", positive=True).item() for knot in self.baseline_knots]
            object.__setattr__(self, "baseline_knots", knots)
        if self.association_factor is not None:
            variables(self.association_factor)

    def fit(self, cohort: Cohort, *, progress: bool = True) -> "Fit":
        """Maximum likelihood."""
        from dynrisk.joint.fit import fit_joint

        return fit_joint(self, *self._learn(cohort, regression_knots), cohort, progress)

    def sample(
        self,
        cohort: Cohort,
        seed: int | None = 0,
        *,
        priors: "Priors | None" = None,
        chains: int = 4,
        draws: int = 1000,
        cores: int | None = None,
        progress: bool = True,
    ) -> "Posterior":
        """The posterior, by Hamiltonian Monte Carlo with the random effects integrated out.

        The `draws` of each chain are doubled, up to three times, until every parameter has R-hat below 1.01 and
        an effective size of at least 400. The result does not depend on `cores`.
        """
        from dynrisk.joint.sampling import sample_joint

        return sample_joint(
            self, *self._learn(cohort, p_spline_knots), cohort, priors, seed, chains, draws, cores, progress
        )

    def with_parameters(
        self,
        *,
        marker: Mapping[str, float],
        sigma: float,
        covariance: Sequence[Sequence[float]] | np.ndarray,
        baseline: Mapping[str, float | Sequence[float]],
        follow_up: float,
        association: Mapping[str, Mapping[str, float]],
        hazard: Mapping[str, Mapping[str, float]] | None = None,
        id: str = "id",
        time: str = "time",
    ) -> "Truth":
        """The model with known parameters, to predict with or to simulate from.

        `marker` maps each term to its coefficient, and `hazard` and `association` do so within each cause.
        `covariance` is D. `baseline` maps each cause to a constant log hazard, or to the coefficients of the cubic
        B-splines on (0, `baseline_knots`, `follow_up`). With no data to learn from, splines need their knots and
        bounds, and categories their levels: `C(sex, levels=['f', 'm'])`.
        """
        from dynrisk.joint.truth import Truth

        inputs = Inputs.numeric(Layout(id, time), [Reading.of(both_sides(self.marker)[0])], self.terms())
        nothing = np.zeros(0)
        histories = Histories(nothing, dict.fromkeys(inputs.levels, nothing), nothing.astype(int), nothing, nothing)
        end = finite_number(follow_up, "follow_up", positive=True)
        structure = self._structure(
            inputs, histories, tuple(baseline), given_knots(self.baseline_knots or [], end), end
        )
        return Truth.of(self, structure, marker, sigma, covariance, hazard or {}, association, baseline)

    def terms(self) -> list[Term]:
        """Those of every formula. Parsing them refuses a formula that cannot be read."""
        hazards = [term for formula in every_value(self.hazard) for term in right_side(formula)]
        return [*both_sides(self.marker)[1], *right_side(self.random), *hazards]

    def _learn(self, cohort: Cohort, default_knots: Callable[[Cohort], np.ndarray]) -> tuple[Structure, Histories]:
        inputs, histories = Inputs.learn(cohort, [Reading.of(both_sides(self.marker)[0])], self.terms())
        unseen = [cause for k, cause in enumerate(cohort.causes, 1) if k not in cohort.cause]
        if unseen or not cohort.causes:
            raise InputError(
                f"The cohort has no events{' of ' + ', '.join(unseen) if unseen else ''}, so no hazard can be fitted."
            )
        knots = (
            default_knots(cohort) if self.baseline_knots is None else given_knots(self.baseline_knots, cohort.follow_up)
        )
        structure = self._structure(inputs, histories, cohort.causes, knots, cohort.follow_up)
        structure.trajectory.checked_matrices(histories)
        structure.require_identified(histories)
        return structure, histories

    def _structure(
        self, inputs: Inputs, histories: Histories, causes: tuple[str, ...], knots: np.ndarray, end: float
    ) -> Structure:
        time = inputs.layout.time
        trajectory = Trajectory.learn(both_sides(self.marker)[1], right_side(self.random), histories, time, end)
        formulas = by_cause(self.hazard, causes, "hazard")
        hazards = tuple(Design.for_hazard(formula, histories.covariates, time, histories.ids) for formula in formulas)
        associations = tuple(map(association_terms, by_cause(self.association, causes, "association")))
        memory: Memory = {}
        if (factor := self.association_factor) is not None and (
            variables(factor) != [time]
            or np.shape(evaluate(factor, {time: end * np.linspace(0.01, 1, 100)}, memory)) != (100, 1)
        ):
            raise InputError(f"association_factor must be one function of {time!r} alone, not {factor!r}.")
        return Structure(
            inputs, trajectory, causes, hazards, associations, knots, factor, memory, max(9, len(knots) - 4)
        )
