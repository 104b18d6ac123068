"""From what a user states of a landmark model to its columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dynrisk.cohort.causes import by_cause, every_value
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs
from dynrisk.errors import InputError, first_few, warn
from dynrisk.formulas.design import Design
from dynrisk.formulas.strata import Strata
from dynrisk.formulas.terms import Term, hazard_terms
from dynrisk.landmark.features import Features, known_at
from dynrisk.markers.association import Association, association_terms
from dynrisk.markers.gross_values import GrossValueError
from dynrisk.markers.marker import Marker, Stated, markers_of
from dynrisk.markers.mixed import fit_mixed
from dynrisk.markers.start import rough_start
from dynrisk.markers.trajectory import Trajectory, check_covariance

Hazard = str | Mapping[str, str]

_UNUSUAL = 9.0  # in median absolute deviations, which is 6 SDs of a normal marker


@dataclass(frozen=True)
class Regressors:
    """Covariates and each marker's last value. `listed` says that the markers came as a list."""

    markers: list[Marker]
    listed: bool
    hazard: Hazard

    def __post_init__(self) -> None:
        if len({frozenset(hazard_terms(formula)[1]) for formula in every_value(self.hazard)}) > 1:
            raise InputError("In a landmark model all causes share their risk sets, so give each the same strata().")
        self._terms()

    @classmethod
    def of(cls, marker: Stated, hazard: Hazard) -> "Regressors":
        """A marker may be a bare expression here. Of a formula, only the left side is used."""
        given = list(marker) if isinstance(marker, list | tuple) else [marker]
        formulas: list[Any] = [f"{each} ~ 1" if isinstance(each, str) and "~" not in each else each for each in given]
        return cls(markers_of(formulas, "~ 1"), isinstance(marker, list | tuple), hazard)

    def _terms(self) -> list[Term]:
        """Every term that needs a column of the data."""
        return [
            term for f in every_value(self.hazard) for terms, strata in [hazard_terms(f)] for term in (*terms, strata)
        ]

    def read(self, cohort: Cohort, last: float) -> tuple[Inputs, Histories]:
        """The cohort's histories up to the `last` landmark, checked for gross values."""
        inputs, everyone = Inputs.learn(cohort, [marker.reading for marker in self.markers], self._terms())
        try:
            return inputs, self._screened(inputs, everyone.until(last), cohort.outliers)
        except GrossValueError:
            # Among fewer values a real extreme weighs more. It is an error only if it would be for a joint model.
            return inputs, self._screened(inputs, everyone, cohort.outliers).until(last)

    def _screened(self, inputs: Inputs, histories: Histories, outliers: str) -> Histories:
        if outliers == "keep" or not (markers := self._to_screen(inputs, histories)):
            return histories
        try:
            trajectory = Trajectory.learn(markers, inputs, histories, histories.time.max(initial=0) or 1.0)
            return rough_start(trajectory, histories, outliers)[1]
        except GrossValueError:
            raise
        except InputError:  # the values identify no mixed model, and a landmark that needs one will say so
            return histories

    def _to_screen(self, inputs: Inputs, histories: Histories) -> list[Marker]:
        """The mixed models under which to look for gross values: lines, and only if some value is far from all."""
        line = f"~ `{inputs.layout.time}`"
        for number, reading in enumerate(inputs.markers):
            if reading.family == "gaussian" and (values := histories.value[histories.marker == number]).size:
                distance = np.abs(values - np.median(values))
                if 0 < _UNUSUAL * np.median(distance) < distance.max():
                    return [replace(m, formula=f"{m.reading.expression} {line}", random=line) for m in self.markers]
        return []

    def usable(self, histories: Histories, landmark: float, model: str) -> np.ndarray:
        """Who has what the columns need, with a warning of the others."""
        names = np.array([marker.reading.expression for marker in self.markers])
        lacking = np.ones((len(histories), len(names)), dtype=bool)
        lacking[histories.patient, histories.marker] = False
        unseen = np.asarray(lacking.any(axis=1))
        if unseen.any():
            warn(
                f"At landmark {landmark:g} the {model} leaves out {unseen.sum()} of {len(unseen)} patients at risk, "
                f"who have no value of {' or '.join(names[lacking.any(axis=0)])} yet "
                f"(patients {first_few(histories.ids[unseen])})."
            )
        return ~unseen

    def strata(self, inputs: Inputs, everyone: Histories, landmarks: Sequence[float]) -> Strata:
        """Those of any patient at any landmark."""
        if not (factors := hazard_terms(every_value(self.hazard)[0])[1]):
            return Strata()
        patient, times = np.tile(np.arange(len(everyone)), len(landmarks)), np.repeat(landmarks, len(everyone))
        return Strata.learn(factors, known_at(everyone, inputs.layout.time, times, patient), everyone.ids[patient])

    def designs(self, causes: Sequence[str], data: Mapping[str, Any], time: str, ids: np.ndarray) -> dict[str, Design]:
        """Of each distinct hazard formula. A function of time alone is left to the baseline."""
        designs = {}
        for formula in dict.fromkeys(by_cause(self.hazard, causes, "hazard")):
            design = Design.without_intercept(hazard_terms(formula)[0], data, time, ids)
            designs[formula] = _columns(design, [i for i, own in enumerate(design.of_covariates) if own])
        return designs

    def features(
        self,
        inputs: Inputs,
        causes: Sequence[str],
        designs: dict[str, Design],
        strata: Strata,
        histories: Histories,
        landmark: float,
    ) -> Features:
        """The columns at a landmark, learnt from the `histories` of those at risk."""
        names = [reading.name for reading in inputs.markers]
        terms = tuple((f"last value({name})" if self.listed else "last value", name) for name in names)
        used = _used(by_cause(self.hazard, causes, "hazard"), designs)
        used = np.hstack([used, np.ones((len(causes), len(terms)), dtype=bool)])
        return Features(landmark, inputs.layout.time, tuple(designs.values()), strata, terms, used)


@dataclass(frozen=True)
class PathRegressors(Regressors):
    """Covariates and terms of the markers' fitted paths."""

    association: Any
    covariance: str

    def _terms(self) -> list[Term]:
        check_covariance(self.covariance)
        names = [marker.reading.name for marker in self.markers]
        multipliers = [association_terms(stated, names) for stated in every_value(self.association)]
        if not all(multipliers):
            raise InputError("A two-stage model needs at least one association term for each cause.")
        return [
            term for terms in (*(m.terms() for m in self.markers), *multipliers, super()._terms()) for term in terms
        ]

    def _to_screen(self, inputs: Inputs, histories: Histories) -> list[Marker]:
        return self.markers

    def usable(self, histories: Histories, landmark: float, model: str) -> np.ndarray:
        return np.ones(len(histories), dtype=bool)

    def features(
        self,
        inputs: Inputs,
        causes: Sequence[str],
        designs: dict[str, Design],
        strata: Strata,
        histories: Histories,
        landmark: float,
    ) -> Features:
        time, stated = inputs.layout.time, by_cause(self.association, causes, "association")
        if lacking := [r.name for k, r in enumerate(inputs.markers) if k not in histories.marker]:
            raise InputError(f"Nobody who is at risk has a value of {first_few(lacking)} by this landmark.")
        trajectory = Trajectory.learn(self.markers, inputs, histories, landmark or 1.0, self.covariance)
        data, associations = around(histories, time, landmark), {}
        for key, own in dict(zip(map(str, stated), stated)).items():
            found = Association.learn(own, trajectory, data, histories.ids, self.listed)
            design, columns = without_time(found.design, found.features)
            associations[key] = Association(design, tuple(found.features[i] for i in columns))
        terms = tuple(
            (name, trajectory.names[feature.marker])
            for each in associations.values()
            for name, feature in zip(each.design.names, each.features)
        )
        of_hazard = _used(by_cause(self.hazard, causes, "hazard"), designs)
        of_paths = _used(list(map(str, stated)), {key: each.design for key, each in associations.items()})
        mixed, used = fit_mixed(trajectory, histories, reml=True), np.hstack([of_hazard, of_paths])
        return Features(
            landmark, time, tuple(designs.values()), strata, terms, used, mixed, tuple(associations.values())
        )


def around(histories: Histories, time: str, landmark: float) -> dict[str, Any]:
    """The covariates at a landmark, with times that differ, so that any function of time can be expanded on them."""
    return known_at(histories, time, landmark) | {time: landmark + np.linspace(1, 2, len(histories))}


def without_time(design: Design, kinds: Sequence[object] | None = None) -> tuple[Design, list[int]]:
    """The design with no functions of time, and the positions of the columns that then still differ.

    Each cell has its own coefficients, so they take up any change with time. `kinds` also tell columns apart.
    """
    keys = list(zip(design.of_covariates, kinds or design.of_covariates))
    kept, names = [keys.index(key) for key in dict.fromkeys(keys)], []
    for name, product in zip(design.names, design.of_time):
        name = f":{name}:"
        for factor, i in product:
            name = name.replace(f":{factor}[{i + 1}]:", ":").replace(f":{factor}:", ":")
        names.append(name[1:-1])
    return _columns(replace(design, names=tuple(names), of_time=((),) * len(names)), kept), kept


def _columns(design: Design, kept: Sequence[int]) -> Design:
    def chosen(part: tuple) -> tuple:
        return tuple(part[i] for i in kept)

    return Design(chosen(design.names), chosen(design.of_time), chosen(design.of_covariates), design.memory)


def _used(own: Sequence[str], designs: Mapping[str, Design]) -> np.ndarray:
    """For each cause, which of all the designs' columns are those of its `own`."""
    return np.array([[key == mine for key, d in designs.items() for _ in d.names] for mine in own], dtype=bool)
