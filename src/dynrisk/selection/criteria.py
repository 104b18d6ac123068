"""cvDCL, DIC, WAIC and LPML, all with the random effects integrated out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_softmax, logsumexp

from dynrisk.arguments import finite_numbers, whole_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import ConvergenceWarning, InputError, first_few, warn
from dynrisk.io.text import printable
from dynrisk.joint.diagnostics import pareto_smoothed
from dynrisk.joint.likelihood import event_free, log_likelihoods, with_extremes
from dynrisk.joint.posterior import Posterior
from dynrisk.markers.start import rough_start
from dynrisk.prediction.predictor import Times
from dynrisk.runtime import groups, in_threads

MOST_PARETO_K = 0.7
_EVEN_WEIGHTS = 0.5  # log weights within this range have no tail to smooth, as with nearly everyone in a large cohort
_PATIENTS_AT_ONCE = 256


class _Pointwise(NamedTuple):
    """Each patient's term of a criterion, and the Pareto k of the weights behind it."""

    terms: np.ndarray
    pareto_k: np.ndarray


def require_comparable(posteriors: Mapping[str, Posterior]) -> None:
    """Refuse models that are not posteriors for the same rows and the same marker transform."""
    if (
        not isinstance(posteriors, Mapping)
        or not posteriors
        or not all(isinstance(p, Posterior) for p in posteriors.values())
    ):
        raise InputError("Expected a dict of posteriors by name, such as {'M1': model.sample(cohort)}.")
    (first_name, first), *others = posteriors.items()
    for name, other in others:
        if other.fingerprint != first.fingerprint:
            raise InputError(
                f"{first_name} ({first.inputs.marker}) and {name} ({other.inputs.marker}) were fitted to "
                "different rows, outcomes or transforms of the marker, so their likelihoods cannot be compared."
            )


def _left_out(log_weights: np.ndarray, log_density: np.ndarray) -> _Pointwise:
    """log(sum of w f / sum of w) over the draws, with Pareto-smoothed w."""
    smoothed, pareto_k = log_softmax(log_weights, axis=1), np.full(len(log_weights), np.nan)
    if (uneven := np.ptp(log_weights, axis=1) > _EVEN_WEIGHTS).any():
        smoothed[uneven], pareto_k[uneven] = pareto_smoothed(log_weights[uneven])
    return _Pointwise(logsumexp(smoothed + log_density, axis=1), pareto_k)


def _pointwise(
    posterior: Posterior, histories: Histories, outcomes: FollowUp, times: np.ndarray, draws: int
) -> dict[tuple[str, float], _Pointwise]:
    structure, centre, thetas = posterior.structure, posterior.theta, posterior.thetas(draws)
    probes = with_extremes(structure, centre, thetas)
    with_centre = log_likelihoods(structure, histories, outcomes, probes, np.vstack([centre, thetas]))
    at_centre, everything = with_centre[:, 0], with_centre[:, 1:]
    result = {}
    for time in times:
        if (at_risk := outcomes.at_risk(time) & at_or_before(time, outcomes.clear)).any():
            whole, n = histories.take(at_risk), at_risk.sum()
            so_far = replace(whole.until(time), changes=whole.changes)  # the outcome is given the covariates' course
            survived = log_likelihoods(
                structure, so_far, replace(event_free(n, time), entry=outcomes.entry[at_risk]), probes, thetas
            )
            with_outcome = log_likelihoods(structure, so_far, outcomes.take(at_risk), probes, thetas)
            # The weights take out all of the patient's data, later visits included, and put back what was known at t.
            result["cvDCL", time] = _left_out(survived - everything[at_risk], with_outcome - survived)
    no_weights, fit = np.full(len(histories), np.nan), logsumexp(everything, axis=1) - np.log(len(thetas))
    result["DIC", np.nan] = _Pointwise(-2 * (2 * everything.mean(axis=1) - at_centre), no_weights)
    result["WAIC", np.nan] = _Pointwise(-2 * (fit - everything.var(axis=1, ddof=1)), no_weights)
    result["LPML", np.nan] = _left_out(-everything, everything)
    return result


def _criteria(
    name: str, posterior: Posterior, cohort: Cohort, times: np.ndarray, draws: int
) -> dict[tuple[str, float], _Pointwise]:
    posterior.warn_unless_converged()
    histories = posterior.inputs.read(cohort)
    if cohort.outliers == "exclude":
        histories = rough_start(posterior.structure.trajectory, histories, cohort.outliers).histories
    if set(cohort.causes) != set(posterior.causes) or histories.fingerprint(cohort) != posterior.fingerprint:
        raise InputError(f"{name} was not fitted to this cohort. compare needs the cohort that the models learnt from.")
    outcomes = replace(cohort.outcomes, cause=cohort.cause_among(posterior.causes))

    def of(group: np.ndarray) -> dict[tuple[str, float], _Pointwise]:
        return _pointwise(posterior, histories.take(group), outcomes.take(group), times, draws)

    parts = in_threads(of, groups(len(cohort), _PATIENTS_AT_ONCE), title=f"Comparing {printable(name)}")
    if empty := [time for time in times if not any(("cvDCL", time) in part for part in parts)]:
        raise InputError(f"Nobody is known to be at risk at the times {first_few(empty)}. Give others in times=.")
    keys = [*(("cvDCL", time) for time in times), *(key for key in parts[0] if key[0] != "cvDCL")]
    return {key: _Pointwise(*map(np.concatenate, zip(*(part[key] for part in parts if key in part)))) for key in keys}


def summed_cvdcl(comparison: pd.DataFrame) -> pd.Series:
    """From the table of `compare`: each model's cvDCL, summed over the times."""
    return comparison[comparison.criterion == "cvDCL"].groupby("model", sort=False).value.sum()


def compare(posteriors: Mapping[str, Posterior], cohort: Cohort, times: Times = 0.0, draws: int = 2000) -> pd.DataFrame:
    """Compare posteriors on the cohort that they were fitted to.

    cvDCL(t) is the sum, over patients at risk at t, of the leave-one-out log density of their outcome given their
    visits up to t (Rizopoulos et al. 2016). Higher is better for cvDCL and LPML, lower for DIC and WAIC.

    Parameters
    ----------
    posteriors, cohort
        The results of `sample` by name, and the cohort that they share.
    times
        The t of cvDCL.
    draws
        How many of each posterior's draws to use.

    Returns
    -------
    DataFrame
        model, criterion, time, value, difference (from the best model), difference_se (paired over patients),
        n_at_risk and pareto_k. That is the largest over patients, and NaN where no weights needed smoothing.
        Above 0.7 the value is unreliable, and a warning says so.

    Examples
    --------
    >>> compare({"value": posterior}, cohort, times=2, draws=500).criterion.tolist()
    ['cvDCL', 'DIC', 'WAIC', 'LPML']
    """
    require_comparable(posteriors)
    times, draws = np.unique(finite_numbers(times, "times")), whole_number(draws, "draws", 50)
    if not isinstance(cohort, Cohort) or times[-1] >= cohort.follow_up:
        raise InputError("compare needs a Cohort, and times before the end of its follow-up.")
    found = {name: _criteria(name, posterior, cohort, times, draws) for name, posterior in posteriors.items()}
    rows = []
    for key in next(iter(found.values())):
        sign = 1 if key[0] in ("cvDCL", "LPML") else -1
        best = max((criteria[key].terms for criteria in found.values()), key=lambda terms: sign * terms.sum())
        for name, criteria in found.items():
            terms, pareto_k = criteria[key]
            spread = np.sqrt(len(terms)) * (terms - best).std(ddof=1) if len(terms) > 1 else np.nan
            rows.append((name, *key, terms.sum(), (terms - best).sum(), spread, len(terms), np.fmax.reduce(pareto_k)))
    table = pd.DataFrame(
        rows, columns=["model", "criterion", "time", "value", "difference", "difference_se", "n_at_risk", "pareto_k"]
    )
    if len(doubtful := table[table.pareto_k > MOST_PARETO_K]):
        which = first_few(doubtful.criterion + " of " + doubtful.model.astype(str))
        warn(
            f"Pareto k is above {MOST_PARETO_K} for {which}: "
            "some patient moves the posterior too much to be left out by weighting.",
            ConvergenceWarning,
        )
    return table
