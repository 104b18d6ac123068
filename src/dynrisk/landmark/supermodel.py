"""Van Houwelingen's landmark supermodel: one regression for a whole range of landmarks."""

from dataclasses import KW_ONLY, dataclass, replace
from itertools import pairwise

import numpy as np

from dynrisk.arguments import finite_number, finite_numbers, whole_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import InputError
from dynrisk.io.privacy import SMALLEST_GROUP
from dynrisk.landmark.cells import competing
from dynrisk.landmark.features import known_at
from dynrisk.landmark.intervals import IntervalLikelihood
from dynrisk.landmark.pieces import overlaps, pieces_of
from dynrisk.landmark.piecewise import PiecewiseCell
from dynrisk.landmark.regression import Regression
from dynrisk.landmark.regressors import Hazard, Regressors
from dynrisk.landmark.risk_set import Columns, slices
from dynrisk.landmark.stacked import fit_stacked
from dynrisk.landmark.supermodel_fit import Polynomials, SupermodelFit
from dynrisk.landmark.tables import size_of
from dynrisk.landmark.windows import TOO_COARSE, placed, too_coarse, within
from dynrisk.markers.marker import Stated
from dynrisk.prediction.predictor import Times

MOST_LANDMARKS = 200


@dataclass(frozen=True)
class LandmarkSupermodel:
    """Cause-specific Cox models on the stacked risk sets of many landmarks, to predict at any landmark in their range.

    With x the covariates and y the markers' last values at landmark s, the hazard at t in (s, s + horizon] is

        h0(t) exp(theta(s) + x'gamma + y'beta(s)),   where theta and beta are polynomials.

    Errors are clustered by patient. See van Houwelingen (2007), Scandinavian Journal of Statistics 34:70.

    Parameters
    ----------
    marker
        As in `NaiveLandmark`.
    landmarks
        At least two. The windows must overlap, so more are put into any gap as long as the horizon.
    horizon
        The length of the windows. Predictions may have any horizon up to this.
    hazard
        As in `NaiveLandmark`. In a term such as `drug:year`, time is that of the landmark.
    degree
        Of the polynomials. It is lowered to one less than the number of landmarks.

    Examples
    --------
    >>> LandmarkSupermodel("log(bili)", hazard="~ age", landmarks=[0, 4], horizon=2).landmarks
    (0.0, 1.0, 2.0, 3.0, 4.0)
    """

    marker: Stated
    _: KW_ONLY
    landmarks: Times
    horizon: float
    hazard: Hazard = "~ 1"
    degree: int = 2

    def __post_init__(self) -> None:
        horizon = finite_number(self.horizon, "horizon", positive=True)
        given = np.unique(finite_numbers(self.landmarks, "landmarks"))
        parts = np.where(at_or_before(horizon, np.diff(given)), np.ceil(2 * np.diff(given) / horizon - 1e-6), 1)
        if not 2 <= parts.sum() + 1 <= MOST_LANDMARKS:
            raise InputError(
                f"A supermodel needs from 2 to {MOST_LANDMARKS} landmarks, closer together than the horizon; these "
                f"make {parts.sum() + 1:g}. For a single landmark, use NaiveLandmark."
            )
        filled = [np.linspace(*gap, int(count), endpoint=False) for gap, count in zip(pairwise(given), parts)]
        object.__setattr__(self, "landmarks", tuple(np.concatenate([*filled, given[-1:]]).tolist()))
        object.__setattr__(self, "horizon", horizon)
        whole_number(self.degree, "degree", 0, 4)
        Regressors.of(self.marker, self.hazard)

    def fit(self, cohort: Cohort) -> SupermodelFit:
        """Stack the landmarks' risk sets and fit each cause.

        Parameters
        ----------
        cohort
            The patients to learn from.

        Returns
        -------
        SupermodelFit
            It predicts and saves, and has `.cells()` and `.summary()`.

        Examples
        --------
        >>> supermodel = dr.LandmarkSupermodel("y", landmarks=[0, 1, 2, 3], horizon=2).fit(cohort)
        >>> supermodel.predict(patient, landmark=2.5, horizon=2).risk.round(1).item()
        0.3
        """
        landmarks, regressors = tuple(np.ravel(self.landmarks).tolist()), Regressors.of(self.marker, self.hazard)
        inputs, everyone = regressors.read(cohort, landmarks[-1])
        causes, time, outcomes = tuple(cohort.causes), inputs.layout.time, cohort.outcomes
        settled, n_at_risk, used = placed(outcomes), [], []
        for landmark in landmarks:
            at_risk = np.flatnonzero(settled.at_risk(landmark))
            n_at_risk.append(len(at_risk))
            used.append(at_risk[regressors.usable(everyone.until(landmark).take(at_risk), landmark, "supermodel")])
            if len(used[-1]) < SMALLEST_GROUP:
                raise InputError(f"Fewer than ten are at risk with a visit by landmark {landmark:g}. Narrow the range.")
            if too_coarse(outcomes, landmark, self.horizon):
                raise InputError(
                    f"At landmark {landmark:g} {TOO_COARSE}. A supermodel's windows must overlap, so on a grid its "
                    "horizon is at least two steps; it then also predicts for one."
                )
        patient, place = np.concatenate(used), np.repeat(np.arange(len(used)), list(map(len, used)))
        start = np.array(landmarks)[place]
        designs = regressors.designs(causes, known_at(everyone, time, start, patient), time, everyone.ids[patient])
        strata = regressors.strata(inputs, everyone, landmarks)
        features = regressors.features(inputs, causes, designs, strata, everyone, landmarks[0])
        columns, stratum = [], []
        for landmark, own in zip(landmarks, used):
            at, histories = replace(features, landmark=landmark), everyone.until(landmark).take(own)
            columns.append(at.columns(histories))
            stratum.append(at.stratum(histories))

        polynomials = Polynomials(features, min(self.degree, len(landmarks) - 1))
        rows = within(outcomes.take(patient), settled.stop[patient], start, self.horizon)
        events = np.zeros((len(landmarks), len(causes) + 1), dtype=int)
        np.add.at(events, (place, rows.cause), 1)
        stack = _Stack.of(rows, patient, np.concatenate(stratum), polynomials, np.vstack(columns))
        spans = stack.spans(outcomes, self.horizon)
        cell = stack.cell(np.union1d(landmarks, np.add(landmarks, self.horizon)), spans)
        counts = np.column_stack([n_at_risk, list(map(len, used)), events[:, 1:]])
        return SupermodelFit(
            inputs, causes, outcomes.end, landmarks, self.horizon, polynomials, cell, spans, counts, *size_of(cohort)
        )


@dataclass(frozen=True)
class _Stack:
    """A row for each patient and landmark, in order of stratum and then of `stop`."""

    rows: FollowUp
    patient: np.ndarray
    stratum: np.ndarray
    strata: list[slice]
    columns: Columns

    @classmethod
    def of(
        cls, rows: FollowUp, patient: np.ndarray, stratum: np.ndarray, polynomials: Polynomials, columns: np.ndarray
    ) -> "_Stack":
        order = np.lexsort((rows.stop, stratum))
        rows, stratum, names = rows.take(order), stratum[order], [label.term for label in polynomials.labels]
        standard = Columns.of(polynomials.columns(columns[order], rows.entry), names, polynomials.used, stratum)
        return cls(rows, patient[order], stratum, slices(stratum, polynomials.features.n_strata), standard)

    def spans(self, outcomes: FollowUp, horizon: float) -> np.ndarray:
        """The times between which each stratum was followed: shape (strata, 2). Both are 0 for under ten patients."""
        spans = np.zeros((len(self.strata), 2))
        for span, own in zip(spans, self.strata):
            if len(patients := np.unique(self.patient[own])) >= SMALLEST_GROUP:
                starts = self.rows.entry[own]
                span[:] = starts.min(), min(outcomes.take(patients).end, starts.max() + horizon)
        return spans

    def cell(self, preferred: np.ndarray, spans: np.ndarray) -> PiecewiseCell:
        """Each cause's regression, with baselines that break at the `preferred` times where there are events enough."""
        rows, shape = self.rows, (len(self.strata), len(self.columns.used))
        events = np.flatnonzero(rows.cause)
        once = events[np.unique(self.patient[events] * shape[0] + self.stratum[events], return_index=True)[1]]
        counts = np.zeros(shape, dtype=int)
        np.add.at(counts, (self.stratum[once], rows.cause[once] - 1), 1)
        end = max(spans.max(), preferred[1])
        edges, level = pieces_of(
            rows.take(once), self.stratum[once], shape, np.unique(np.minimum(preferred, end)).tolist()
        )
        n_levels = int(level.max()) + 1
        if (rows.clear < rows.stop).any():
            found = IntervalLikelihood(rows, edges, level[self.stratum], self.columns, self.patient).fit()
            coefficients, roots, flags = self.columns.regress(lambda k, _: found[k], n_levels)
        else:
            followed = np.maximum(overlaps(edges, *spans.T), 1e-12 * np.ptp(edges))

            def cox(k: int, columns: np.ndarray) -> Regression:
                lengths = np.bincount(level[..., k].ravel(), followed.ravel(), n_levels)
                event = rows.cause == k + 1
                return fit_stacked(rows, event, self.patient, columns, self.strata, edges, level[..., k], lengths)

            coefficients, roots, flags = self.columns.regress(cox, n_levels)
        supported = (counts > 1) & spans.any(axis=1, keepdims=True)
        cell = PiecewiseCell(self.columns.centre, coefficients, roots, competing(flags), None, supported, edges, level)
        return cell.screened()
