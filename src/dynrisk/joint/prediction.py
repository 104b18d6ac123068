"""Risks and marker values for new patients, from one joint model or a weighted mixture of them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynrisk.arguments import check_interval, finite_number, finite_numbers, whole_number
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs, Patients
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import ConvergenceWarning, InputError, first_few, warn
from dynrisk.joint import forecast
from dynrisk.joint.specification import Specification
from dynrisk.joint.structure import Structure
from dynrisk.markers.summary import distinct_terms
from dynrisk.numerics.rules import quasi_normals
from dynrisk.prediction.predictor import Estimate, Predictor, Times
from dynrisk.runtime import groups, in_threads

DRAWS = 1000
MOST_DRAWS = 100_000
_MARKER_PARTICLES = 4096
_VALUES_AT_ONCE = 4_000_000  # patients are taken in groups, so that memory does not grow with their number


class _Drawn(NamedTuple):
    """One model's values (patients, ...), with draws in a further axis and weights (patients, draws) if unequal."""

    value: np.ndarray
    draws: np.ndarray = np.zeros(0)
    weights: np.ndarray | None = None


class Mixture(Predictor):
    """Joint models, weighted for each patient. A single model is a mixture of one."""

    any_landmark = True

    @property
    def start(self) -> float:  # type: ignore[override]
        """The learning cohort's earliest entry."""
        return self.members[0].structure.baseline.start

    @property
    def follow_up(self) -> float:  # type: ignore[override]
        """The learning cohort's largest time."""
        return min(member.structure.baseline.end for member in self.members)

    @property
    def causes(self) -> tuple[str, ...]:  # type: ignore[override]
        """The causes' names."""
        return self.members[0].structure.causes

    @property
    def n_patients(self) -> int | None:
        """In the learning cohort; None for known parameters, and for files older than format 3."""
        return self.members[0].structure.n_patients

    @property
    def n_events(self) -> dict[str, int] | None:
        """By cause, likewise."""
        return self.members[0].structure.n_events

    @property
    def members(self) -> Sequence["JointPredictor"]:
        """The models."""
        raise NotImplementedError

    def member_weights(self, histories: Histories, landmark: float | np.ndarray, draws: int = DRAWS) -> np.ndarray:
        """Shape (patients, members), for histories that end at the landmark."""
        return np.ones((len(histories), 1))

    def read_one(self, patient: Patients, landmark: float) -> Histories:
        """One patient's history, at a landmark within follow-up."""
        self.warn_unless_converged()
        if not self.start <= landmark < self.follow_up:
            raise InputError(
                f"The landmark {landmark:g} is not from {self.start:.6g} to before the end of the model's follow-up, "
                f"{self.follow_up:.6g}."
            )
        seen = self.inputs.examine(patient, landmark)
        if len(history := seen.histories) != 1:
            raise InputError(f"Expected the rows of one patient, but found {first_few(history.ids)}.")
        if at_or_before(seen.event_time[0], landmark):
            raise InputError(f"The rows of patient {history.ids[0]} show an event by the landmark {landmark:g}.")
        return history

    @property
    def converged(self) -> bool:
        """Whether every model can be trusted; if not, its `problem` says why."""
        return not any(member.problem for member in self.members)

    def warn_unless_converged(self) -> None:
        """Warn of each model that should not be trusted."""
        for member in self.members:
            if member.problem:
                warn(f"The model did not converge: {member.problem}.", ConvergenceWarning)

    def risks(
        self,
        histories: Histories,
        landmark: float | np.ndarray,
        horizons: np.ndarray,
        interval: float | None,
        seed: int | None,
        estimator: str = "marginal",
        uncertainty: str = "parameters",
        draws: int = DRAWS,
        **unknown: Any,
    ) -> Estimate:
        """See `predict`."""
        if estimator not in ("marginal", "conditional") or uncertainty not in ("parameters", "patient") or unknown:
            raise InputError(
                "predict takes estimator='marginal' or 'conditional', uncertainty='parameters' or 'patient', "
                f"and draws; not {estimator!r}, {uncertainty!r}{''.join(f', {name}=' for name in unknown)}."
            )
        draws, seed = whole_number(draws, "draws", 2, MOST_DRAWS), fixed_seed(seed)

        def one_model(model: JointPredictor, patients: np.ndarray, group: Histories) -> _Drawn:
            problem, marginal = (model.structure, group, _of(landmark, patients), horizons), estimator == "marginal"
            risks = forecast.risk_draws(*problem, model.thetas(draws), marginal)
            if interval is None:
                return _Drawn(risks.mean(axis=-1))
            uncertain = model.uncertain_thetas(draws, seed)
            if uncertainty == "patient":
                return _Drawn(
                    risks.mean(axis=-1), *forecast.patient_risk_draws(*problem, model.theta, uncertain, 2 * draws, seed)
                )
            spread = risks if risks.shape[-1] == len(uncertain) else forecast.risk_draws(*problem, uncertain, marginal)
            return _Drawn(risks.mean(axis=-1), spread)

        used = max(len(member.thetas(draws)) for member in self.members) if interval is None else draws
        return self._mix(one_model, histories, landmark, interval, (used + 30) * len(self.causes) * (len(horizons) + 4))

    def predict_marker(
        self,
        patients: Patients,
        landmark: float,
        times: Times,
        interval: float | None = 0.95,
        seed: int | None = 0,
    ) -> pd.DataFrame:
        """Each marker's expected value, given the visits up to the landmark and no event by then.

        Parameters
        ----------
        patients, landmark, interval, seed
            As in `predict`. The limits cover the parameters and the random effects, but not measurement error.
        times
            When, before or after the landmark.

        Returns
        -------
        DataFrame
            id, marker, time, value, lower, upper. The value is that of the formula's left side for a Gaussian or
            Student marker, a probability for a binomial one, the mean of a count, and the mean level (from 0) of an
            ordinal one.

        Examples
        --------
        >>> truth.predict_marker(patient, landmark=2, times=[2, 4]).value.round(1).tolist()
        [1.2, 1.8]
        """
        landmark = finite_number(landmark, "landmark")
        times = finite_numbers(times, "times")
        seed = fixed_seed(seed)
        check_interval(interval)
        histories = self.inputs.read(patients, landmark)
        known = self.within_follow_up(np.maximum(times, landmark))

        columns = np.full((3, len(histories), len(self.inputs.markers), len(times)), np.nan)
        if known.any():
            columns[..., known] = self.marker_values(histories, landmark, times[known], interval, seed)
        patient, marker, time = np.indices(columns.shape[1:]).reshape(3, -1)
        expressions = np.array([reading.expression for reading in self.inputs.markers], dtype=object)
        keys = {"id": histories.ids[patient], "marker": expressions[marker], "time": times[time]}
        return pd.DataFrame({**keys, **dict(zip(("value", "lower", "upper"), columns.reshape(3, -1)))})

    def marker_values(
        self,
        histories: Histories,
        landmark: float | np.ndarray,
        times: np.ndarray,
        interval: float | None,
        seed: int,
        particles: int = _MARKER_PARTICLES,
    ) -> Estimate:
        """`predict_marker` as arrays (patients, markers, times). The landmark and `times` may be each patient's own."""

        def one_model(model: JointPredictor, patients: np.ndarray, group: Histories) -> _Drawn:
            trajectory, edges = model.structure.trajectory, np.reshape(_of(landmark, patients), (-1, 1))

            def values(thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
                normals = quasi_normals(particles, trajectory.n_effects, seed)
                drawn = forecast.particles(model.structure, group, edges, model.theta, thetas, normals)
                paths = trajectory.at(group, drawn.path, times if times.ndim == 1 else times[patients])
                each = zip(trajectory.paths, paths, trajectory.by_marker(drawn.shapes))
                return np.stack([path.family.mean(m, shapes) for path, m, shapes in each], axis=1), drawn.weight

            thetas = model.thetas(min(DRAWS, particles))
            drawn, weights = values(thetas)
            mean = (drawn @ weights[:, None, :, None])[..., 0]
            if interval is not None and len(thetas) == 1:
                drawn, weights = values(model.uncertain_thetas(min(DRAWS, particles), seed))
            return _Drawn(mean, drawn, weights)

        values_each = particles * len(self.inputs.markers) * (times.shape[-1] + 4)
        return self._mix(one_model, histories, landmark, interval, values_each)

    def _mix(
        self,
        one_model: Callable[["JointPredictor", np.ndarray, Histories], _Drawn],
        histories: Histories,
        landmark: float | np.ndarray,
        interval: float | None,
        values_each: int,
    ) -> Estimate:
        """`one_model` for each member and group of patients, mixed."""
        self.warn_unless_converged()

        def of(patients: np.ndarray) -> Estimate:
            group = histories.take(patients)
            drawn = [one_model(model, patients, group) for model in self.members]
            return _mixed(drawn, self.member_weights(group, _of(landmark, patients)), interval)

        patients = groups(len(histories), max(_VALUES_AT_ONCE // values_each, 16))
        parts = in_threads(of, patients, title="Predicting")
        return Estimate(*map(np.concatenate, zip(*parts)))


def _of(landmark: float | np.ndarray, patients: np.ndarray) -> float | np.ndarray:
    """Some patients' landmarks, from one for everyone or one for each."""
    return np.asarray(landmark)[patients] if np.ndim(landmark) else landmark


def _mixed(drawn: list[_Drawn], shares: np.ndarray, interval: float | None) -> Estimate:
    """The models' mean under `shares` (patients, models), with limits from the mixture of their draws."""
    value = np.einsum("pm,mp...->p...", shares, np.array([d.value for d in drawn]))
    if interval is None:
        return Estimate.without_limits(value)
    pooled, weights = np.concatenate([d.draws for d in drawn], axis=-1), None
    if len(drawn) > 1 or drawn[0].weights is not None:
        own = [np.full(d.draws.shape[-1], 1 / d.draws.shape[-1]) if d.weights is None else d.weights for d in drawn]
        weights = np.hstack([share[:, None] * w for share, w in zip(shares.T, own)])
        weights = np.expand_dims(weights, tuple(range(1, value.ndim)))
    return Estimate.from_draws(value, pooled, interval, weights)


def fixed_seed(seed: int | None) -> int:
    """One seed for every group of patients."""
    return int(np.random.default_rng().integers(2**63)) if seed is None else whole_number(seed, "seed", 0, 2**63)


class JointPredictor(Mixture):
    """One joint model with values for its parameters: known, estimated or drawn. `theta` is their centre."""

    model: Specification
    structure: Structure
    theta: np.ndarray
    problem: str

    def __post_init__(self) -> None:
        # The kernels check no bounds, so a saved file's arrays must fit its terms.
        if self.thetas(1).shape != (1, len(self.structure.labels)):
            raise InputError("The parameters do not match the model's terms.")

    @property
    def members(self) -> Sequence["JointPredictor"]:
        """Itself."""
        return [self]

    @property
    def inputs(self) -> Inputs:  # type: ignore[override]
        """What it reads from a table."""
        return self.structure.inputs

    def parameter_index(self) -> pd.MultiIndex:
        """The part, cause and term of each row of `summary()`."""
        labels = self.structure.labels
        keys = [(label.part, label.cause or "", term) for label, term in zip(labels, distinct_terms(labels))]
        return pd.MultiIndex.from_tuples(keys, names=["part", "cause", "term"])

    def thetas(self, n: int) -> np.ndarray:
        """The values of theta that a prediction averages over, at most n of them."""
        return self.theta[None]

    def uncertain_thetas(self, n: int, seed: int | None) -> np.ndarray:
        """The values of theta behind an interval."""
        return self.thetas(n)

    def __repr__(self) -> str:
        state = f", not converged: {self.problem}" if self.problem else ""
        return f"{type(self).__name__}({self.model!r}{state})"
