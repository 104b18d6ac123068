"""The three landmark models of Ferrer, Putter and Proust-Lima (2017)."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from dynrisk.arguments import finite_numbers, whole_number
from dynrisk.cohort.causes import by_cause, every_value
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs, Reading
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import InputError, first_few, warn
from dynrisk.formulas.design import Design, Term, both_sides, random_terms, right_side
from dynrisk.io.privacy import SMALLEST_GROUP
from dynrisk.landmark.cells import Cell, CoxCell, PseudoValueCell
from dynrisk.landmark.features import LAST_VALUE, Features
from dynrisk.landmark.fit import OUTLASTS, AtLandmark, LandmarkFit
from dynrisk.landmark.piecewise import PiecewiseCell
from dynrisk.landmark.resampling import resample
from dynrisk.landmark.risk_set import RiskSet
from dynrisk.landmark.windows import TOO_COARSE, placed, too_coarse
from dynrisk.markers.association import KINDS, association_terms
from dynrisk.markers.marker import markers_of
from dynrisk.markers.mixed import MixedFit, fit_mixed
from dynrisk.markers.trajectory import Trajectory
from dynrisk.prediction.predictor import Times


@dataclass(frozen=True)
class FirstStage:
    """A cohort as each landmark sees it, with the marker summarised. It holds patients, and is never saved.

    `coarse` (landmarks, horizons) marks the windows that the intervals of events leave in doubt.
    """

    fit: LandmarkFit
    data: tuple[RiskSet | None, ...]
    coarse: np.ndarray
    interval_censored: bool


@dataclass(frozen=True)
class LandmarkModel:
    """What the three models share. `hazard` holds baseline covariates, and may be a dict by cause."""

    marker: str

    _: KW_ONLY
    landmarks: Times
    horizons: Times
    hazard: str | Mapping[str, str] = "~ 1"

    def __post_init__(self) -> None:
        for name, positive in ("landmarks", False), ("horizons", True):
            values = np.unique(finite_numbers(getattr(self, name), name, positive))
            object.__setattr__(self, name, tuple(values.tolist()))
        self._reads()

    def _reads(self) -> tuple[str, list[Term]]:
        """The marker, and every term that needs a column."""
        raise NotImplementedError

    def _hazard_terms(self) -> list[Term]:
        return [term for formula in every_value(self.hazard) for term in right_side(formula)]

    def _marker_terms(self, causes: Sequence[str]) -> list[tuple[str, ...]]:
        """What each cause takes from the marker."""
        raise NotImplementedError

    def _usable(self, histories: Histories, landmark: float) -> np.ndarray:
        return np.ones(len(histories), dtype=bool)

    def _mixed(self, histories: Histories, inputs: Inputs, span: float) -> MixedFit | None:
        return None

    def _regression(self, data: RiskSet, horizon: float, interval_censored: bool) -> Cell:
        return PiecewiseCell.fit(data, horizon) if interval_censored else CoxCell.fit(data, horizon)

    def fit(self, cohort: Cohort, seed: int | np.random.Generator | None = 0, draws: int = 500) -> LandmarkFit:
        """Fit every cell. One that cannot be fitted is flagged in `.cells()`, and the others stand.

        `seed` and `draws` are for the intervals of the two-stage models; `draws=0` saves their cost.
        """
        return self.second_stage(self.first_stage(cohort), seed, draws)

    def first_stage(self, cohort: Cohort) -> FirstStage:
        """Take those at risk at each landmark and summarise their marker. Both two-stage models can share it."""
        marker, read = self._reads()
        inputs, everyone = Inputs.learn(cohort, [Reading.of(marker)], read)
        landmarks, horizons = (tuple(np.ravel(times).tolist()) for times in (self.landmarks, self.horizons))
        formulas, terms = by_cause(self.hazard, cohort.causes, "hazard"), self._marker_terms(cohort.causes)
        outcomes, settled = cohort.outcomes, placed(cohort.outcomes)
        order = np.argsort(settled.stop, kind="stable")
        parts, data = [], list[RiskSet | None]()
        for landmark in landmarks:
            at_risk = order[settled.at_risk(landmark)[order]]
            histories = everyone.until(landmark).take(at_risk)
            usable = self._usable(histories, landmark)
            histories, used = histories if usable.all() else histories.take(usable), at_risk[usable]
            time, cause = settled.stop[used], settled.cause[used]
            events = [
                np.bincount(cause[at_or_before(time, landmark + w)], minlength=len(terms) + 1)[1:] for w in horizons
            ]
            try:
                features = self._features(histories, inputs, landmark, formulas, terms)
                data.append(RiskSet.of(features, histories, outcomes.take(used), time))
                failure = features.mixed.problem if features.mixed else ""
                problem = failure and f"the mixed model did not converge: {failure}"
            except InputError as error:
                data.append(None)
                problem = str(error).rstrip(".")
            parts.append(AtLandmark(len(at_risk), len(time), np.array(events), problem))
        if not any(data):
            raise InputError(f"No landmark can be fitted. At {landmarks[0]:g}: {parts[0].problem}.")
        coarse = np.array([[too_coarse(outcomes, landmark, w) for w in horizons] for landmark in landmarks])
        if coarse.all():
            raise InputError(f"No cell can be fitted: {TOO_COARSE}. A joint model takes any window.")
        fit = LandmarkFit(inputs, tuple(cohort.causes), outcomes.end, landmarks, horizons, tuple(parts))
        return FirstStage(fit, tuple(data), coarse, bool((outcomes.clear < outcomes.stop).any()))

    def _features(
        self, histories: Histories, inputs: Inputs, landmark: float, formulas: list[str], terms: list[tuple[str, ...]]
    ) -> Features:
        if not len(histories.value):
            raise InputError("Nobody is at risk with a visit by this landmark.")
        if len(histories) < SMALLEST_GROUP:
            raise InputError("Fewer than ten are at risk at this landmark.")
        designs = {f: Design.for_hazard(f, histories.covariates, inputs.layout.time, histories.ids) for f in formulas}
        chosen = tuple(term for term in (LAST_VALUE, *KINDS) if any(term in own for own in terms))
        used = [
            [*(f == formula for f, d in designs.items() for _ in d.names), *(term in own for term in chosen)]
            for formula, own in zip(formulas, terms)
        ]
        mixed = self._mixed(histories, inputs, landmark or 1.0)
        return Features(landmark, tuple(designs.values()), chosen, mixed, np.array(used, dtype=bool))

    def second_stage(
        self, first: FirstStage, seed: int | np.random.Generator | None = 0, draws: int = 500
    ) -> LandmarkFit:
        """Fit each cell's regressions, and make the draws for their intervals."""
        if draws != 0:
            whole_number(draws, "draws, unless 0,", 20, 100_000)
        # Every landmark starts from one seed, so that its draws do not depend on which others are fitted.
        start, horizons, parts = np.random.default_rng(seed).integers(2**63), first.fit.horizons, []
        for part, data, coarse in zip(first.fit.parts, first.data, first.coarse):
            if data is not None:
                cells = [self._regression(data, horizon, first.interval_censored) for horizon in horizons]
                for w, cell in enumerate(cells):
                    if coarse[w] or not data.followed(horizons[w]).any():
                        cells[w] = replace(cell, flags=(TOO_COARSE if coarse[w] else OUTLASTS,) * len(cell.flags))
                thetas, rng = None, np.random.default_rng(start)
                if draws and data.features.mixed is not None:
                    thetas, cells = resample(data, cells, horizons, draws, rng)
                part = replace(part, features=data.features, cells=tuple(cells), thetas=thetas)
            parts.append(part)
        return replace(first.fit, parts=tuple(parts))


@dataclass(frozen=True)
class NaiveLandmark(LandmarkModel):
    """Cause-specific Cox models on the marker's last value, among those at risk at each landmark.

    `marker` is a column or an expression, such as "log(bili)". A patient with no visit by the landmark is left out of
    its fit, with a warning, and has a risk of NaN. Intervals come from the delta method.

    >>> model = NaiveLandmark("log(bili)", hazard="~ age", landmarks=[1, 3, 5], horizons=[1.5, 3])
    """

    def _reads(self) -> tuple[str, list[Term]]:
        if not isinstance(self.marker, str) or "~" in self.marker:
            raise InputError(f"The naive model's marker is a column, as in 'log(bili)', not {self.marker!r}.")
        return both_sides(f"{self.marker} ~ 1")[0], self._hazard_terms()

    def _marker_terms(self, causes: Sequence[str]) -> list[tuple[str, ...]]:
        return [(LAST_VALUE,)] * len(causes)

    def _usable(self, histories: Histories, landmark: float) -> np.ndarray:
        if (unseen := histories.n_visits == 0).any():
            warn(
                f"At landmark {landmark:g} the naive model leaves out {unseen.sum()} of {len(unseen)} patients at "
                f"risk, who have no value of {self.marker} yet (patients {first_few(histories.ids[unseen])})."
            )
        return ~unseen


@dataclass(frozen=True, kw_only=True)
class TwoStageLandmark(LandmarkModel):
    """At each landmark, a mixed model by REML and then cause-specific Cox models on the marker's fitted path.

    `marker`, `random` and `association` are as in `JointModel`; the terms are taken at the landmark. Intervals come
    from draws of both stages' parameters and a perturbed Breslow estimator.

    >>> model = TwoStageLandmark("y ~ time * X", random="~ time", hazard="~ X", association=["value", "slope"],
    ...                          landmarks=[1, 3, 5], horizons=[1.5, 3])
    """

    random: str = "~ 1"
    association: str | Sequence[str] | Mapping[str, str | Sequence[str]] = "value"

    def _reads(self) -> tuple[str, list[Term]]:
        if not all(association_terms(terms, ["marker"]) for terms in every_value(self.association)):
            raise InputError("A two-stage model needs at least one association term for each cause.")
        marker, fixed = both_sides(self.marker)
        return marker, [*fixed, *random_terms(self.random), *self._hazard_terms()]

    def _marker_terms(self, causes: Sequence[str]) -> list[tuple[str, ...]]:
        return [(t,) if isinstance(t, str) else tuple(t) for t in by_cause(self.association, causes, "association")]

    def _mixed(self, histories: Histories, inputs: Inputs, span: float) -> MixedFit:
        trajectory = Trajectory.learn(markers_of(self.marker, self.random), inputs, histories, span)
        return fit_mixed(trajectory, histories, reml=True)


@dataclass(frozen=True, kw_only=True)
class PseudoValueLandmark(TwoStageLandmark):
    """The first stage of `TwoStageLandmark`, then a regression of each cause's jackknife pseudo-values.

    The link is the complementary log-log, and no proportional hazards are assumed. The causes are fitted apart, so
    their risks may sum to more than 1. Intervals come from draws of the mixed model and the sandwich covariance.
    """

    def _regression(self, data: RiskSet, horizon: float, interval_censored: bool) -> Cell:
        return PseudoValueCell.fit(data, horizon)
