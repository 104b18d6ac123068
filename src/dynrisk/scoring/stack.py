"""A stack: several models' risks, averaged with the weights that minimise the cross-validated Brier score."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Any

import numpy as np

from dynrisk.arguments import finite_numbers, whole_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.errors import ConvergenceWarning, InputError, first_few, warn
from dynrisk.io.privacy import SMALLEST_GROUP
from dynrisk.prediction.predictor import Predictor, Times
from dynrisk.scoring.folds import HeldOut, hold_out, learner
from dynrisk.scoring.predictions import MOST_REPEATS, Target, check_models
from dynrisk.scoring.risk_sets import RiskSet
from dynrisk.scoring.stack_fit import StackFit

_RESAMPLES = 100  # Bayesian bootstrap samples of the held-out patients: the weights' error is then known to about 7%


@dataclass(frozen=True)
class Stack:
    """A weighted mean of any models' risks, also known as a super learner.

    At each landmark the weights w >= 0, which sum to 1, minimise the Brier score of sum_m w_m risk_m over held-out
    patients, summed over the causes and horizons. Those share their weights, so that the stack's risks rise with the
    horizon and sum to at most 1 wherever the members' do.

    Parameters
    ----------
    models
        By name, anything with `.fit(cohort)`, or a function from a cohort to a fitted model. They may read different
        markers and covariates.
    landmarks, horizons
        Where the members are judged. Landmark models among them must have these cells.
    folds, repeats, seed
        The cross-validation, as in `cross_validate`.

    Examples
    --------
    >>> import dynrisk as dr, pandas as pd
    >>> x = pd.Series(range(200))
    >>> table = pd.DataFrame({"id": x, "time": 0, "y": x % 10, "z": x % 3, "event_time": 12 - x % 10 + x % 7})
    >>> cells = {"landmarks": 0, "horizons": 8}
    >>> stack = Stack({"y": dr.NaiveLandmark("y", **cells), "z": dr.NaiveLandmark("z", **cells)}, **cells)
    >>> stack.fit(dr.Cohort(table.assign(status=1), censored=[])).weights().set_index("model").weight.idxmax()
    'y'
    """

    models: Mapping[str, Any]
    _: KW_ONLY
    landmarks: Times
    horizons: Times
    folds: int = 5
    repeats: int = 1
    seed: int | None = 1

    def __post_init__(self) -> None:
        if not isinstance(self.models, Mapping) or not self.models:
            raise InputError(f"A stack takes a dict of models by name, as in {{'joint': ...}}, not {self.models!r}.")
        for name, model in self.models.items():
            learner(name, model)
        for name, positive in ("landmarks", False), ("horizons", True):
            object.__setattr__(self, name, np.unique(finite_numbers(getattr(self, name), name, positive)).tolist())
        whole_number(self.folds, "folds", 2)
        whole_number(self.repeats, "repeats", 1, MOST_REPEATS)

    def fit(
        self,
        cohort: Cohort,
        fitted: Mapping[str, Predictor] | None = None,
        *,
        limits: bool = True,
        cores: int | None = None,
        progress: bool = True,
    ) -> StackFit:
        """Fit the members to the whole cohort, and find their weights by cross-validation.

        A member that gives no risks in a cell, in any fold or in the whole cohort, has weight 0 there. The others'
        weights are then found without it. This is warned of, and noted in `.weights()`.

        Parameters
        ----------
        cohort
            The learning cohort.
        fitted
            By name, members already fitted to this whole cohort. They are fitted again only in the folds.
        limits
            False skips the draws that only limits need; then predict with `interval=None`.
        cores, progress
            The most cores to use, and whether to show a bar.

        Returns
        -------
        StackFit
            With `.weights()`, `.predict()` and `.save()`.

        Examples
        --------
        >>> naive = dr.NaiveLandmark("y", landmarks=[2], horizons=[3])
        >>> stack = dr.Stack({"joint": model, "naive": naive}, landmarks=[2], horizons=[3], folds=2).fit(cohort)
        >>> stack.predict(patient, landmark=2, horizon=3).risk.round(1).item()
        0.4
        """
        check_models(self.models, cohort)
        members = self._members(cohort, fitted or {}, limits)
        learners = {name: learner(name, model) for name, model in self.models.items()}
        landmarks, horizons = (tuple(np.ravel(times).tolist()) for times in (self.landmarks, self.horizons))
        flagged = _flagged(members, cohort.causes, landmarks, horizons)
        held_out = hold_out(learners, cohort, landmarks, horizons, self.folds, self.repeats, self.seed, cores, progress)
        failed = held_out.failed | flagged
        risk_sets = {cell: RiskSet(held_out.risks, failed, cell, cohort.outcomes) for cell in held_out.cells}
        counts = np.ones((1 + (_RESAMPLES if limits else 0), len(cohort)), dtype=np.float32)
        counts[1:] = np.random.default_rng(self.seed).standard_exponential(counts[1:].shape, dtype=np.float32)
        drawn = _weights(risk_sets, list(members), counts)
        notes = tuple(_why_unused(name, risk_set) for risk_set in risk_sets.values() for name in members)
        if all(notes):
            raise InputError(f"The stack has no cell in which to weigh its members: {first_few(notes)}.")
        drawn = drawn.reshape(len(cohort.causes), len(landmarks), len(horizons), len(counts), len(members))
        weights, errors = drawn[..., 0, :], drawn - drawn[..., :1, :]
        covariance = np.swapaxes(errors, -1, -2) @ errors / _RESAMPLES
        stack = StackFit(members, tuple(cohort.causes), landmarks, horizons, weights, covariance, notes)
        _warn_of(stack, held_out)
        return stack

    def _members(self, cohort: Cohort, fitted: Mapping[str, Predictor], limits: bool) -> dict[str, Predictor]:
        if unknown := fitted.keys() - self.models.keys():
            raise InputError(f"fitted has {first_few(unknown)}, but the members are {first_few(self.models, 25)}.")
        members = {
            name: fitted[name] if name in fitted else learner(name, model, limits)(cohort)
            for name, model in self.models.items()
        }
        for name, member in members.items():
            if not isinstance(member, Predictor) or set(member.causes) != set(cohort.causes):
                raise InputError(
                    f"{name!r} must be a model fitted to this cohort's causes, {first_few(cohort.causes)}."
                )
        return members


def _flagged(
    members: Mapping[str, Predictor], causes: tuple[str, ...], landmarks: tuple[float, ...], horizons: tuple[float, ...]
) -> dict[tuple[str, Target], str]:
    """The cells in which a landmark model fitted to the whole cohort gives no risks."""
    return {
        (name, Target(causes.index(member.causes[k]) + 1, landmark, horizons[w])): flag
        for name, member in members.items()
        if hasattr(member, "flags")
        for landmark in landmarks
        for (k, w), flag in np.ndenumerate(member.flags(landmark, np.array(horizons)))
        if flag
    }


def _why_unused(name: str, risk_set: RiskSet) -> str:
    """Why a member cannot be weighed in a cell, or empty text."""
    if not risk_set.known or name not in risk_set.risks:
        return risk_set.note(name)
    return f"fewer than {SMALLEST_GROUP} patients can be scored" if len(risk_set.case) < SMALLEST_GROUP else ""


def _weights(risk_sets: Mapping[Target, RiskSet], names: list[str], counts: np.ndarray) -> np.ndarray:
    """Shape (cells, samples, members), where each row of `counts` says how often each patient counts in a sample.

    A cell's usable members are weighed over all the cells of its landmark in which they are all usable.
    """
    usable = {cell: tuple(n for n in names if not _why_unused(n, risk_set)) for cell, risk_set in risk_sets.items()}

    @cache
    def best(landmark: float, members: tuple[str, ...]) -> np.ndarray:
        if not members:
            return np.full((len(counts), len(names)), np.nan)
        alike = [cell for cell in risk_sets if cell.landmark == landmark and set(usable[cell]) >= set(members)]
        products = np.sum([_error_products(risk_sets[cell], members, counts) for cell in alike], axis=0)
        weights = np.zeros((len(counts), len(names)))
        weights[:, [names.index(name) for name in members]] = [_simplex_minimum(sample) for sample in products]
        return weights

    return np.array([best(cell.landmark, members) for cell, members in usable.items()])


def _error_products(risk_set: RiskSet, members: tuple[str, ...], counts: np.ndarray) -> np.ndarray:
    """E in each sample: the mean products of the members' errors. As weights sum to 1, the Brier score is w'Ew."""
    errors = np.array([risk_set.case - risk_set.risks[name] for name in members])
    products = np.einsum("arp,brp->abp", errors, errors) * risk_set.window.weight / errors[0].size
    return np.moveaxis(products @ counts[:, risk_set.patients].T, -1, 0)


def _simplex_minimum(products: np.ndarray) -> np.ndarray:
    """The w >= 0 with sum 1 that minimises w'Ew.

    The v >= 0 that minimises v'Ev + (1 - sum v)^2 is a multiple of it, and non-negative least squares finds that.
    """
    from scipy.optimize import nnls

    values, vectors = np.linalg.eigh(products)
    root = (vectors * np.sqrt(np.maximum(values, 0) / (values[-1] or 1))).T
    multiple = nnls(np.vstack([root, np.ones(len(root))]), np.append(np.zeros(len(root)), 1))[0]
    return multiple / multiple.sum()


def _warn_of(stack: StackFit, held_out: HeldOut) -> None:
    report = held_out.report
    trouble = report[report["status"] != "ok"]
    first = f" In the folds, {trouble['model'].iloc[0]} gave: {trouble['message'].iloc[0]}" if len(trouble) else ""
    if any(stack.notes):
        unused = stack.weights().query("note != ''")
        places = (f"{r.model} for {r.cause} at {r.landmark:g} + {r.horizon:g} ({r.note})" for r in unused.itertuples())
        warn(f"The stack does without {first_few(places)}; see .weights().{first}", ConvergenceWarning)
    elif len(trouble):
        warn(f"{len(trouble)} of {len(report)} fits behind the stack's weights had trouble.{first}", ConvergenceWarning)
