"""A joint model as a user states it, and its terms on a cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dynrisk.arguments import finite_numbers
from dynrisk.cohort.causes import by_cause, every_value
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs
from dynrisk.errors import InputError
from dynrisk.formulas.design import Design
from dynrisk.formulas.expressions import variables
from dynrisk.formulas.strata import Strata
from dynrisk.formulas.terms import Term, hazard_terms
from dynrisk.joint.baseline import Baseline
from dynrisk.joint.links import Hazard
from dynrisk.joint.structure import Structure
from dynrisk.markers.association import Association, association_terms
from dynrisk.markers.association import Stated as StatedAssociation
from dynrisk.markers.marker import Marker, markers_of
from dynrisk.markers.marker import Stated as StatedMarkers
from dynrisk.markers.trajectory import Trajectory, check_covariance

MOST_BASELINE_KNOTS = 50
_LEAST_TIME_NODES, _PENALISED_TIME_NODES = 9, 14


@dataclass(frozen=True)
class Specification:
    """The arguments of `JointModel`, which describes them."""

    marker: StatedMarkers
    random: str = "~ 1"
    hazard: str | Mapping[str, str] = "~ 1"
    association: StatedAssociation | Mapping[str, StatedAssociation] = "value"
    baseline_knots: Sequence[float] | None = None
    association_factor: str | None = None
    covariance: str = "full"

    def __post_init__(self) -> None:
        self.terms()
        check_covariance(self.covariance)
        if self.baseline_knots is not None:
            if np.ndim(self.baseline_knots) != 1 or len(self.baseline_knots) > MOST_BASELINE_KNOTS:
                raise InputError(f"baseline_knots is a list of at most {MOST_BASELINE_KNOTS} times, or None.")
            knots = [finite_numbers(knot, "baseline_knots", positive=True).item() for knot in self.baseline_knots]
            object.__setattr__(self, "baseline_knots", knots)
        if self.association_factor is not None:
            variables(self.association_factor)

    @property
    def markers(self) -> list[Marker]:
        """Each marker, with its random effects."""
        return markers_of(self.marker, self.random)

    @property
    def listed(self) -> bool:
        """Whether the markers were given as a list. Names then say which marker they mean."""
        return isinstance(self.marker, list | tuple)

    def terms(self) -> list[Term]:
        """Those of every formula. Parsing them refuses a formula that cannot be read."""
        markers = self.markers
        names, terms = [m.reading.name for m in markers], [term for m in markers for term in m.terms()]
        for covariates, strata in map(hazard_terms, every_value(self.hazard)):
            terms += [*covariates, strata]
        return terms + [term for stated in every_value(self.association) for term in association_terms(stated, names)]

    def structure_for(self, cohort: Cohort) -> tuple[Structure, Histories]:
        """Read the cohort, and fix the terms on it."""
        inputs, histories = Inputs.learn(cohort, [m.reading for m in self.markers], self.terms())
        outcomes = cohort.outcomes
        events = {cause: int(np.sum(outcomes.cause == k)) for k, cause in enumerate(cohort.causes, 1)}
        if (unseen := [cause for cause in events if not events[cause]]) or not events:
            raise InputError(
                f"The cohort has no events{' of ' + ', '.join(unseen) if unseen else ''}, so no hazard can be fitted."
            )
        if self.baseline_knots is None:
            baseline = Baseline.penalised(outcomes)
        else:
            baseline = Baseline.given(self.baseline_knots, outcomes.start, outcomes.end)
        structure = self.structure_on(inputs, histories, outcomes.stop, cohort.causes, baseline)
        return replace(structure, n_patients=len(cohort), n_events=events), histories

    def structure_on(
        self, inputs: Inputs, histories: Histories, stop: np.ndarray, causes: tuple[str, ...], baseline: Baseline
    ) -> Structure:
        """A function of time in a hazard, such as a spline, learns from the times at which follow-up `stop`s."""
        trajectory = Trajectory.learn(self.markers, inputs, histories, baseline.end, self.covariance)
        patient = np.append(np.arange(len(histories)), histories.changes.patient)
        periods = histories.covariates_at(patient, np.append(np.full(len(histories), -1e300), histories.changes.time))
        data: dict[str, Any] = {**periods, inputs.layout.time: stop[patient]}
        ids, hazards = histories.ids[patient], []
        for formula, stated in zip(
            by_cause(self.hazard, causes, "hazard"), by_cause(self.association, causes, "association")
        ):
            covariates, strata = hazard_terms(formula)
            design = Design.without_intercept(covariates, data, inputs.layout.time, ids)
            linked = Association.learn(stated, trajectory, data, ids, self.listed, self.association_factor)
            hazards.append(Hazard(design, linked, strata))
        factors = list(dict.fromkeys(factor for hazard in hazards for factor in hazard.strata))
        nodes = max(_LEAST_TIME_NODES, baseline.size) if baseline.bend is None else _PENALISED_TIME_NODES
        return Structure(inputs, trajectory, causes, tuple(hazards), baseline, Strata.learn(factors, data, ids), nodes)
