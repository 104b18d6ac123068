"""One patient on one page: the markers, the risks and the proposed visits."""

import textwrap
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from dynrisk.arguments import finite_number
from dynrisk.cohort.inputs import Inputs, Patients
from dynrisk.cohort.readings import Reading
from dynrisk.errors import InputError, first_few
from dynrisk.joint.prediction import Mixture
from dynrisk.plots.style import COLOURS, GREY, WIDTH, label, marker_axis, plain, series, shared_legend, styled, wrapped
from dynrisk.prediction.predictor import Predictor
from dynrisk.scheduling.outlook import Outlook, measured, outlook
from dynrisk.scheduling.plans import Plan

Scale = Callable[[ArrayLike], np.ndarray]

_BANDS = {"parameters": "the parameters only", "patient": "the parameters and the patient's random effects"}
_SHAPES = ((0, "o", "Visit"), (-1, "v", "Below the detection limit"), (1, "^", "Above the detection limit"))
_CANDIDATES = 10


def draw_visits(ax: Axes, visits: pd.DataFrame, scale: Scale = np.asarray) -> None:
    """One marker's measured values. A censored one stands at its limit."""
    for side, shape, text in _SHAPES:
        if len(rows := visits[visits.censoring == side]):
            face = "white" if side else "black"
            ax.plot(rows.time, scale(rows.value), shape, color="black", markerfacecolor=face, markersize=4, label=text)


def draw_marker(ax: Axes, view: Outlook, until: float = np.inf, scale: Scale = np.asarray) -> None:
    """One marker's visits, and its expected value with the band. `scale` is what `marker_axis` returns."""
    path = view.marker[view.marker.time <= until]
    ax.fill_between(path.time, scale(path.lower), scale(path.upper), color=GREY, alpha=0.2, linewidth=0)
    ax.plot(path.time, scale(path.value), color="black", linewidth=1, label="Expected value")
    draw_visits(ax, view.visits, scale)


def draw_risks(ax: Axes, view: Outlook, complement: bool = False) -> None:
    """Each cause's risk with its band, or one minus that."""
    for k, (cause, rows) in enumerate(view.risks.groupby("cause", sort=False)):
        values, name = rows[["risk", "lower", "upper"]], "Risk"
        if complement:
            values, name = 1 - values, "1 - risk"
        ax.fill_between(rows.time, values.lower, values.upper, color=series(k)["color"], alpha=0.2, linewidth=0)
        ax.plot(rows.time, values.risk, **series(k), label=f"{name} of {wrapped(cause)}")


def _marker_panel(ax: Axes, reading: Reading) -> Scale:
    """Label the axis for a marker's family, and return what takes the model's values there."""
    if not reading.levels:
        scale = marker_axis(ax, reading.expression)
    else:
        scale, top = np.asarray, len(reading.levels) - 1
        ax.set(ylabel=plain(label(reading.expression)), ylim=(-0.1 * top, 1.1 * top))
        ax.set_yticks(range(top + 1), [plain(label(level)) for level in reading.levels])
    ax.set_ylabel(textwrap.fill(ax.get_ylabel(), 24))
    return scale


def _page(inputs: Inputs, *heights: float) -> tuple[Figure, list[Axes], list[Axes]]:
    """A figure with a panel for each marker, a wide one of the first height, and one more for each other height."""
    count, layout = len(inputs.markers), inputs.layout
    columns = 1 if count == 1 else 2 if count in (2, 4) else 3
    rows = -(-count // columns)
    sizes = [2.1 if count == 1 else 0.4 + 1.5 * rows, *heights]
    figure = Figure(figsize=(WIDTH, 0.9 + sum(sizes)))
    if count == 1:  # the marker stands above the risk, on one axis of time
        first, *others = figure.subfigures(len(heights), squeeze=False, height_ratios=[sum(sizes[:2]), *sizes[2:]]).flat
        *markers, risk = first.subplots(2, sharex=True, height_ratios=sizes[:2])
    else:
        first, second, *others = figure.subfigures(len(sizes), squeeze=False, height_ratios=sizes).flat
        markers, risk = [first.add_subplot(rows, columns, place + 1) for place in range(count)], second.subplots()
        for ax in markers[1:]:
            ax.sharex(markers[0])
    since = label(layout.origin, unit=False) if layout.origin else "inclusion"
    time = plain(label(layout.time, f"{layout.unit.capitalize()} since {since}" if layout.unit else None))
    for ax in [risk] if count == 1 else [*markers[-columns:], risk]:
        ax.set_xlabel(time)
    risk.yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
    return figure, markers, [risk, *(part.subplots() for part in others)]


def _forecast(
    model: Mixture, view: Outlook, landmark: float, uncertainty: str, *heights: float
) -> tuple[Figure, list[Axes], list[Axes]]:
    figure, markers, others = _page(model.inputs, 2.3, *heights)
    for ax, reading in zip(markers, model.inputs.markers):
        draw_marker(ax, view.of_marker(reading.name), scale=_marker_panel(ax, reading))
    draw_risks(others[0], view)
    for ax in *markers, others[0]:
        ax.axvline(landmark, color="black", linewidth=0.7, linestyle=":", label="Today")
    title = f"{'Marker' if len(markers) == 1 else 'Markers'} (95% band: {_BANDS['patient']})"
    markers[0].figure.suptitle(title, fontsize=9)
    others[0].set(ylabel="Risk from today", ylim=0, title=f"Risk (95% band: {_BANDS[uncertainty]})")
    return figure, markers, others


def _check_band(uncertainty: str) -> None:
    if uncertainty not in _BANDS:
        raise InputError(f"uncertainty is 'parameters' or 'patient', not {uncertainty!r}.")


def _finish(figure: Figure, patient: object, headline: str, note: str = "") -> Figure:
    lines = [f"Patient {patient}: {headline}", note, "Research software, not a medical device"]
    figure.suptitle("\n".join(plain(textwrap.fill(line, 95)) for line in lines if line))
    shared_legend(figure)
    return figure


@styled
def prediction(
    model: Mixture,
    patient: Patients,
    landmark: Any,
    horizon: float,
    uncertainty: str = "parameters",
    *,
    given: Mapping[str, Any] | None = None,
) -> Figure:
    """One patient's markers so far with their forecasts, and each cause's risk over the horizon.

    Parameters
    ----------
    model
        A joint model, or an average of them.
    patient, landmark, horizon, uncertainty, given
        As in `predict`, for one patient and one landmark. The curves stop at the end of the model's follow-up.

    Returns
    -------
    Figure
        Each marker is on its own scale. The line of a binomial one is its probability, and of an ordinal one its mean.

    Examples
    --------
    >>> from dynrisk.simulation.example import example
    >>> patient = pd.DataFrame({"id": 1, "time": [0, 1], "y": [0.2, 0.9], "drug": 1})
    >>> [ax.get_ylabel() for ax in prediction(example()[0], patient, landmark=1, horizon=3).axes]
    ['y', 'Risk from today']
    """
    if not isinstance(model, Mixture):
        raise InputError("Only a joint model or an average has curves to draw; a landmark model gives single risks.")
    _check_band(uncertainty)
    today = model.predict(patient, landmark, 0.0, interval=None)
    if today.id.nunique() == 1 and today.landmark.nunique() > 1:
        raise InputError("This figure has one landmark. For every visit, see plots.risk_over_visits.")
    landmark, note = today.landmark[0], today.note[0]
    history = model.inputs.suppose(model.read_one(patient, landmark), given, landmark)
    if np.isnan(today.risk[0]):
        raise InputError(f"Patient {history.ids[0]} has no risk to draw. {note}")
    end = min(landmark + finite_number(horizon, "horizon", positive=True), model.follow_up)
    figure = _forecast(model, outlook(model, history, landmark, end, uncertainty), landmark, uncertainty)[0]
    supposed = ", ".join(f"{label(name)} = {value}" for name, value in (given or {}).items())
    return _finish(figure, history.ids[0], f"forecast, given {supposed} from today" if given else "forecast", note)


@styled
def risk_over_visits(model: Predictor, patient: Patients, horizon: float, **options: Any) -> Figure:
    """How one patient's risk was updated: at each visit, the risk over the horizon from what was known then.

    Parameters
    ----------
    model
        Any model that predicts at the patient's visits, such as a joint model or a landmark supermodel.
    patient, horizon, options
        As in `predict`, for one patient and one horizon.

    Returns
    -------
    Figure
        The measured values, above the table of `predict(patient, "visits", horizon)`.

    Examples
    --------
    >>> from dynrisk.simulation.example import example
    >>> patient = pd.DataFrame({"id": 1, "time": [0, 1], "y": [0.2, 0.9], "drug": 1})
    >>> risk_over_visits(example()[0], patient, horizon=2).axes[1].lines[0].get_xdata().tolist()
    [0.0, 1.0]
    """
    if not isinstance(model, Predictor):
        raise InputError(f"Expected a fitted model, not {type(model).__name__}.")
    risks = model.predict(patient, "visits", finite_number(horizon, "horizon", positive=True), **options)
    if risks.id.nunique() != 1:
        raise InputError(f"Expected the rows of one patient, but found {first_few(risks.id.unique())}.")
    if risks.risk.isna().all():
        raise InputError(f"Patient {risks.id[0]} has no risk to draw. {risks.note[0]}")
    figure, markers, (risk,) = _page(model.inputs, 2.3)
    visits = measured(model.inputs, model.inputs.read(patient))
    for ax, reading in zip(markers, model.inputs.markers):
        own, scale = visits[visits.marker == reading.name], _marker_panel(ax, reading)
        ax.plot(own.time, scale(own.value), color=GREY, linewidth=0.7)
        draw_visits(ax, own, scale)
    for k, (cause, rows) in enumerate(risks.groupby("cause", sort=False)):
        risk.vlines(rows.landmark, rows.lower, rows.upper, color=series(k)["color"], linewidth=3, alpha=0.3)
        risk.plot(rows.landmark, rows.risk, **series(k, marker=True), label=f"Risk of {wrapped(cause)}")
    title = f"Risk from each visit over a horizon of {horizon:g} {model.inputs.layout.unit or ''}".strip()
    if level := risks.attrs["interval"]:
        title += f" ({100 * level:g}% limits: {_BANDS[risks.attrs['uncertainty']]})"
    risk.set(ylabel="Risk", ylim=0, title=title)
    note = f"At the last visit: {risks.note.iloc[-1]}" if risks.note.iloc[-1] else ""
    return _finish(figure, risks.id[0], "risk as each visit updated it", note)


def _draw_candidates(ax: Axes, candidates: pd.DataFrame, name_time: Callable[[float], str]) -> None:
    """A row each for the proposal, the best with each number of visits, and then the next best."""
    ranked = candidates.assign(size=candidates.times.map(len)).sort_values(["best", "net"], ascending=False)
    shown = ranked.iloc[np.argsort(ranked["size"].duplicated(), kind="stable")[:_CANDIDATES]]
    shown = shown.sort_values(["size", "times"], ignore_index=True)
    costly = not np.allclose(shown.net, shown.ekl)
    ax.errorbar(shown.net, shown.index, xerr=2 * shown.ekl_se, fmt="none", color=GREY, linewidth=0.8)
    for rows, shape, colour, size, text in (
        (shown[~shown.tied & ~shown.best], "o", GREY, 4, "Candidate"),
        (shown[shown.tied & ~shown.best], "s", COLOURS[2], 5, "Practically as good"),
        (shown[shown.best], "*", COLOURS[1], 11, "Proposed"),
    ):
        if len(rows):
            ax.plot(rows.net, rows.index, shape, color=colour, markersize=size, label=text)
    ax.set_yticks(shown.index, [plain(", ".join(map(name_time, times))) for times in shown.times])
    ax.grid(axis="y", color=GREY, alpha=0.15)
    ax.set(
        xlabel=f"Information gain{' less the cost of visits' if costly else ''} (nats), with 2 standard errors",
        ylabel="Visits at",
        ylim=(len(shown) - 0.4, -0.6),
        title="Candidates" if len(shown) == len(candidates) else f"{len(shown)} of {len(candidates)} candidates",
    )


@styled
def plan(plan: Plan, uncertainty: str = "parameters", name_time: Callable[[float], str] = "{:.4g}".format) -> Figure:
    """One patient's markers, risks and proposed visits, and what each of the leading candidates would gain.

    Parameters
    ----------
    plan
        From `plan_visits`.
    uncertainty
        As in `predict`.
    name_time
        The text for a time, such as its date.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from dynrisk.simulation.example import example
    >>> from dynrisk import plan_visits
    >>> patient = pd.DataFrame({"id": 1, "time": [0, 1], "y": [0.2, 0.9], "drug": 1})
    >>> plan(plan_visits(example()[0], patient, 1, min_survival=0.8, max_wait=1)).axes[2].get_title()
    'Candidates'
    """
    _check_band(uncertainty)
    model, landmark = plan.model, plan.landmark
    wait = max(plan.window_end - landmark, 0.02 * (model.follow_up - model.start))
    view = outlook(model, plan.history, landmark, min(landmark + 1.5 * wait, model.follow_up), uncertainty)
    room = [] if plan.see_now else [0.8 + 0.17 * min(len(plan.candidates), _CANDIDATES)]
    figure, markers, (risk, *gains) = _forecast(model, view, landmark, uncertainty, *room)
    if len(model.causes) > 1:
        total = view.risks.groupby("time").risk.sum()
        risk.plot(total.index, total, color="black", linewidth=1.8, label="Risk of any event")
    for ax in *markers, risk:
        ax.axvspan(landmark, plan.window_end, color=COLOURS[4], alpha=0.12, linewidth=0, label="Window")
        for time in plan.times:
            ax.axvline(time, color=COLOURS[1], linewidth=0.9, linestyle="-.", label="Proposed visit")
    limit = 1 - plan.min_survival
    risk.axhline(
        limit,
        color=GREY,
        linewidth=0.8,
        linestyle="--",
        label="Limit on that risk" if len(model.causes) > 1 else "Risk limit",
    )
    risk.set_ylim(0, min(1.1 * max(risk.dataLim.y1, limit), 1))
    for ax in gains:
        _draw_candidates(ax, plan.candidates, name_time)
    visits = ", ".join(map(name_time, plan.times))
    return _finish(figure, plan.history.ids[0], "see now" if plan.see_now else f"visit at {visits}")
