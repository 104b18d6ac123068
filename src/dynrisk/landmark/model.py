"""The three landmark models of Ferrer, Putter and Proust-Lima (2017)."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from dynrisk.arguments import finite_numbers, whole_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import InputError
from dynrisk.formulas.design import Design
from dynrisk.io.privacy import SMALLEST_GROUP
from dynrisk.landmark.cells import Cell, CoxCell, PseudoValueCell
from dynrisk.landmark.fit import AtLandmark, LandmarkFit
from dynrisk.landmark.piecewise import PiecewiseCell
from dynrisk.landmark.regressors import Hazard, PathRegressors, Regressors, around, without_time
from dynrisk.landmark.resampling import resample
from dynrisk.landmark.risk_set import RiskSet
from dynrisk.landmark.tables import OUTLASTS, size_of
from dynrisk.landmark.windows import TOO_COARSE, placed, too_coarse
from dynrisk.markers.marker import Stated, markers_of
from dynrisk.prediction.predictor import Times


@dataclass(frozen=True)
class FirstStage:
    """A cohort as each landmark sees it, with the markers summarised. It holds patients, and is never saved.

    `coarse` (landmarks, horizons) marks the windows that the intervals of events leave in doubt.
    """

    fit: LandmarkFit
    data: tuple[RiskSet | None, ...]
    coarse: np.ndarray
    interval_censored: bool


@dataclass(frozen=True)
class LandmarkModel:
    """What the three models share."""

    marker: Stated
    _: KW_ONLY
    landmarks: Times
    horizons: Times
    hazard: Hazard = "~ 1"

    def __post_init__(self) -> None:
        for name, positive in ("landmarks", False), ("horizons", True):
            values = np.unique(finite_numbers(getattr(self, name), name, positive))
            object.__setattr__(self, name, tuple(values.tolist()))
        self._regressors()

    def _regressors(self) -> Regressors:
        return Regressors.of(self.marker, self.hazard)

    def _regression(self, data: RiskSet, horizon: float, interval_censored: bool) -> Cell:
        return PiecewiseCell.fit(data, horizon) if interval_censored else CoxCell.fit(data, horizon)

    def fit(self, cohort: Cohort, seed: int | np.random.Generator | None = 0, draws: int = 500) -> LandmarkFit:
        """Fit every cell. One that cannot be fitted is flagged in `.cells()`, and the others stand.

        Parameters
        ----------
        cohort
            The patients to learn from.
        seed, draws
            For the intervals of the two-stage models; `draws=0` saves their cost.

        Returns
        -------
        LandmarkFit
            It predicts and saves, and has `.cells()` and `.summary()`.

        Examples
        --------
        >>> naive = dr.NaiveLandmark("y", landmarks=[2], horizons=[3]).fit(cohort)
        >>> naive.predict(patient, landmark=2, horizon=3).risk.round(1).item()
        0.4
        """
        return self.second_stage(self.first_stage(cohort), seed, draws)

    def first_stage(self, cohort: Cohort) -> FirstStage:
        """Take those at risk at each landmark and summarise their markers. Both two-stage models can share it."""
        landmarks, horizons = (tuple(np.ravel(times).tolist()) for times in (self.landmarks, self.horizons))
        regressors = self._regressors()
        inputs, everyone = regressors.read(cohort, landmarks[-1])
        causes, time, strata = tuple(cohort.causes), inputs.layout.time, regressors.strata(inputs, everyone, landmarks)
        outcomes, settled = cohort.outcomes, placed(cohort.outcomes)
        order = np.argsort(settled.stop, kind="stable")
        parts, data, designs, learnt_from = [], list[RiskSet | None](), dict[str, Design](), np.zeros_like(order)
        for landmark in landmarks:
            at_risk = order[settled.at_risk(landmark)[order]]
            histories = everyone.until(landmark).take(at_risk)
            usable = regressors.usable(histories, landmark, "naive model")
            histories, used = histories if usable.all() else histories.take(usable), at_risk[usable]
            stop, cause = settled.stop[used], settled.cause[used]
            events = [np.bincount(cause[at_or_before(stop, landmark + w)], None, len(causes) + 1)[1:] for w in horizons]
            try:
                if not len(histories.value):
                    raise InputError("Nobody is at risk with a visit by this landmark.")
                if len(used) < SMALLEST_GROUP:
                    raise InputError("Fewer than ten are at risk at this landmark.")
                # What center() or scale() learnt from two nearly equal groups would give away their difference.
                if np.count_nonzero((members := np.bincount(used, None, len(order))) != learnt_from) >= SMALLEST_GROUP:
                    found = regressors.designs(causes, around(histories, time, landmark), time, histories.ids)
                    designs, learnt_from = {key: without_time(design)[0] for key, design in found.items()}, members
                features = regressors.features(inputs, causes, designs, strata, histories, landmark)
                data.append(RiskSet.of(features, histories, outcomes.take(used), stop))
                failure = features.mixed.problem if features.mixed else ""
                problem = failure and f"the mixed model did not converge: {failure}"
            except InputError as error:
                data.append(None)
                problem = str(error).rstrip(".")
            parts.append(AtLandmark(len(at_risk), len(used), np.array(events), problem))
        if not any(data):
            raise InputError(f"No landmark can be fitted. At {landmarks[0]:g}: {parts[0].problem}.")
        coarse = np.array([[too_coarse(outcomes, landmark, w) for w in horizons] for landmark in landmarks])
        if coarse.all():
            raise InputError(f"No cell can be fitted: {TOO_COARSE}. A joint model takes any window.")
        fit = LandmarkFit(inputs, causes, outcomes.end, landmarks, horizons, tuple(parts), *size_of(cohort))
        return FirstStage(fit, tuple(data), coarse, bool((outcomes.clear < outcomes.stop).any()))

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
    """Cause-specific Cox models on each marker's last value, among those at risk at each landmark.

    A patient who lacks a marker at the landmark is left out of its fit, with a warning, and has a risk of NaN.
    Intervals come from the delta method.

    Parameters
    ----------
    marker
        A column or an expression, such as `"log(bili)"`, or a list of them. Of a formula or a `Marker`, only the
        left side and the family are used.
    landmarks, horizons
        Each pair is a cell, with its own regression.
    hazard
        A formula of covariates, taken at the landmark, and of `strata()`; or a dict of formulas by cause.

    Examples
    --------
    >>> model = NaiveLandmark(["log(bili)", "albumin"], hazard="~ age", landmarks=[1, 3, 5], horizons=[1.5, 3])
    """


@dataclass(frozen=True, kw_only=True)
class TwoStageLandmark(LandmarkModel):
    """At each landmark, a mixed model and then cause-specific Cox models on the markers' fitted paths.

    Intervals come from draws of both stages' parameters and a perturbed Breslow estimator.

    Parameters
    ----------
    marker, random, association, covariance
        As in `JointModel`. The association's terms are taken at the landmark.
    landmarks, horizons, hazard
        As in `NaiveLandmark`.

    Examples
    --------
    >>> model = TwoStageLandmark("y ~ time * X", random="~ time", hazard="~ X", association=["value", "slope"],
    ...                          landmarks=[1, 3, 5], horizons=[1.5, 3])
    """

    random: str = "~ 1"
    association: str | Sequence[str] | Mapping[str, str | Sequence[str]] = "value"
    covariance: str = "full"

    def _regressors(self) -> Regressors:
        markers, listed = markers_of(self.marker, self.random), isinstance(self.marker, list | tuple)
        return PathRegressors(markers, listed, self.hazard, self.association, self.covariance)


@dataclass(frozen=True, kw_only=True)
class PseudoValueLandmark(TwoStageLandmark):
    """The first stage of `TwoStageLandmark`, then a regression of each cause's jackknife pseudo-values.

    The link is the complementary log-log, and no proportional hazards are assumed. The causes are fitted apart, so
    their risks may sum to more than 1. Intervals come from draws of the mixed model and the sandwich covariance.

    Parameters
    ----------
    marker, random, association, covariance, landmarks, horizons, hazard
        As in `TwoStageLandmark`. Each stratum has its own pseudo-values and intercept.

    Examples
    --------
    >>> model = PseudoValueLandmark("y ~ time", random="~ time", hazard="~ X", landmarks=[1, 3], horizons=3)
    """

    def _regression(self, data: RiskSet, horizon: float, interval_censored: bool) -> Cell:
        return PseudoValueCell.fit(data, horizon)
