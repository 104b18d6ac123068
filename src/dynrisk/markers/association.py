"""What a hazard takes from the markers: features of their paths, alone or times covariates and functions of time."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dynrisk.arguments import finite_number
from dynrisk.cohort.histories import Histories
from dynrisk.errors import InputError, first_few
from dynrisk.formulas.design import Design, multiply
from dynrisk.formulas.expressions import evaluate, variables
from dynrisk.formulas.terms import Term, right_side
from dynrisk.markers.trajectory import Trajectory

KINDS = ("value", "slope", "area", "mean", "change")

Stated = str | Sequence[str]
"""One cause's `association` argument: a formula, a kind, or a list of kinds."""

_NAME = r"`[^`]*`|[^\s(),=`]+"
_FEATURE = re.compile(  # a quoted name is matched too, so that nothing inside it is
    rf"`[^`]*`|(?<![\w.])(?P<kind>{'|'.join(KINDS)})(?![\w.])"
    rf"(?:\s*\(\s*(?P<marker>{_NAME})\s*(?:,\s*(?:over\s*=\s*)?(?P<over>[^(),]*?)\s*)?\))?"
)


@dataclass(frozen=True)
class Feature:
    """One of `KINDS` of the path of the marker at that position. `over` is the time that a change looks back."""

    kind: str
    marker: int
    over: float = 0.0


def _parsed(stated: Stated, names: Sequence[str]) -> tuple[list[Term], dict[str, Feature]]:
    """The terms, in which each feature is a backticked factor; and those factors' meanings."""
    if not _is_formula(stated):
        chosen = [stated] if isinstance(stated, str) else stated
        if not isinstance(chosen, list | tuple) or any(kind not in KINDS for kind in chosen):
            raise InputError(
                f"association lists any of {', '.join(KINDS)}, or is a formula such as "
                f"'~ value({names[0]}) + slope({names[0]})'; not {stated!r:.200}."
            )
        stated = "~ 1" + "".join(f" + {kind}(`{name}`)" for name in names for kind in KINDS if kind in chosen)
    features: dict[str, Feature] = {}

    def factor(kind: str, name: str, over: str | None) -> str:
        if name not in names:
            raise InputError(f"The association names {name!r}, but the markers are {first_few(names, 20)}.")
        if over is not None and kind != "change":
            raise InputError(f"Only change() takes over=, and {kind}({name}) does not.")
        window = finite_number(over or 1, "over", positive=True) if kind == "change" else 0.0  # type: ignore[arg-type]
        text = f"`{kind}({name}, over={window:g})`" if window else f"`{kind}({name})`"
        features[text] = Feature(kind, names.index(name), window)
        return text

    def substitute(match: re.Match[str]) -> str:
        if match["kind"] is None:
            return match[0]
        meant = [match["marker"].strip("`")] if match["marker"] else names
        return "(" + " + ".join(factor(match["kind"], name, match["over"]) for name in meant) + ")"

    terms = [term for term in right_side(_FEATURE.sub(substitute, str(stated))) if term]
    for term in terms:
        reading = [f for f in term if any(f"`{name}`" in features for name in variables(f))]
        if len(reading) != 1 or reading[0] not in features:
            raise InputError(
                f"The association term {':'.join(term).replace('`', '')!r} must be one of {', '.join(KINDS)} of a "
                "marker, alone or times covariates and functions of time. A covariate on its own belongs in hazard=."
            )
    return terms, features


def _is_formula(stated: Stated) -> bool:
    return isinstance(stated, str) and ("~" in stated or "(" in stated)


def association_terms(stated: Stated, names: Sequence[str]) -> list[Term]:
    """What each term multiplies its feature by, for `Inputs`. Parsing refuses an association that cannot be read."""
    terms, features = _parsed(stated, names)
    return [tuple(factor for factor in term if factor not in features) for term in terms]


@dataclass(frozen=True)
class Association:
    """Column i is `features[i]` times column i of the `design`."""

    design: Design
    features: tuple[Feature, ...]

    @classmethod
    def learn(
        cls,
        stated: Stated,
        trajectory: Trajectory,
        data: Mapping[str, Any],
        ids: np.ndarray,
        listed: bool,
        factor: str | None = None,
    ) -> "Association":
        """Expand it on `data`, which has the time too. `factor`, a function of time, multiplies every column.

        Columns are named as in a formula, but by their kind alone if neither that nor the markers are `listed`.
        """
        (terms, features), time = _parsed(stated, trajectory.names), trajectory.paths[0].time
        ones = {text.strip("`"): np.ones(len(ids)) for text in features}
        design = Design.without_intercept(terms, {**data, **ones}, time, ids)
        chosen = tuple(features[f] for product in design.of_covariates for f, _ in product if f in features)
        rest = tuple(tuple(part for part in product if part[0] not in features) for product in design.of_covariates)
        design = replace(design, of_covariates=rest)
        if not (listed or _is_formula(stated)):
            design = replace(design, names=tuple(feature.kind for feature in chosen))
        if factor is not None:
            times = {time: trajectory.paths[0].span * np.linspace(0.01, 1, 100)}
            if variables(factor) != [time] or np.shape(evaluate(factor, times, design.memory)) != (100, 1):
                raise InputError(f"association_factor must be one function of {time!r} alone, not {factor!r}.")
            design = replace(design, of_time=tuple((*product, (factor, 0)) for product in design.of_time))
        return cls(design, chosen)

    def loadings(self, trajectory: Trajectory, histories: Histories, time: float | np.ndarray) -> np.ndarray:
        """What takes the paths' coefficients to the columns, at one time for each patient: (patients, columns, K)."""
        n, design = len(histories), self.design
        times, patient = np.broadcast_to(np.asarray(time, dtype=float), n), np.arange(n)
        data = {**histories.covariates_at(patient, times), trajectory.paths[0].time: times}
        products = [a + b for a, b in zip(design.of_time, design.of_covariates)]
        result = np.zeros((n, len(self.features), trajectory.n_functions))
        for i, feature in enumerate(self.features):
            basis = trajectory.paths[feature.marker].basis(times, feature.kind, feature.over, (histories, patient))
            result[:, i, trajectory.spans[feature.marker].functions] = basis
        return result * multiply(products, data, design.memory, n, histories.ids)[..., None]
