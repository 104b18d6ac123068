"""One patient on one page: the marker, the risk curve and the proposed visits."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dynrisk.arguments import finite_number
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Patients
from dynrisk.errors import InputError
from dynrisk.joint.prediction import Mixture
from dynrisk.plots.style import COLOURS, GREY, panels, plain, series, shared_legend, styled, wrapped
from dynrisk.scheduling.outlook import Outlook, outlook
from dynrisk.scheduling.plans import Plan

_BANDS = {"parameters": "the parameters only", "patient": "the parameters and the patient's random effects"}


def draw_marker(ax: Axes, view: Outlook, until: float = np.inf) -> None:
    """The visits, and the underlying path with its band."""
    path = view.marker[view.marker.time <= until]
    ax.fill_between(path.time, path.lower, path.upper, color=GREY, alpha=0.2, linewidth=0)
    ax.plot(path.time, path.value, color="black", linewidth=1, label="Underlying marker")
    ax.plot(view.visits.time, view.visits.value, "o", color="black", markersize=3.5, label="Visit")


def draw_risks(ax: Axes, view: Outlook, complement: bool = False) -> None:
    """Each cause's risk with its band, or one minus that."""
    for k, (cause, rows) in enumerate(view.risks.groupby("cause", sort=False)):
        risk, lower, upper = (abs(complement - rows[name]) for name in ("risk", "lower", "upper"))
        ax.fill_between(rows.time, lower, upper, color=series(k)["color"], alpha=0.2, linewidth=0)
        ax.plot(rows.time, risk, **series(k), label=f"{'1 - risk' if complement else 'Risk'} of {wrapped(cause)}")


def _page(model: Mixture, history: Histories, landmark: float, end: float, uncertainty: str, rows: int) -> Figure:
    if uncertainty not in _BANDS:
        raise InputError(f"uncertainty is 'parameters' or 'patient', not {uncertainty!r}.")
    view = outlook(model, history, landmark, end, uncertainty)
    figure, axes = panels(rows, 1, 2.3, sharex=True)
    draw_marker(axes[0, 0], view)
    draw_risks(axes[1, 0], view)
    for ax in axes.flat:
        ax.axvline(landmark, color="black", linewidth=0.7, linestyle=":", label="Today")
    layout = model.inputs.layout
    axes[0, 0].set(
        ylabel=plain(model.inputs.marker), title="Marker (95% band: the parameters and the patient's random effects)"
    )
    axes[1, 0].set(ylabel="Risk from today", ylim=0, title=f"Risk (95% band: {_BANDS[uncertainty]})")
    axes[1, 0].yaxis.set_major_formatter(PercentFormatter(1))
    axes[-1, 0].set_xlabel(f"{layout.unit.capitalize()} since inclusion" if layout.unit else plain(layout.time))
    return figure


def _finish(figure: Figure, history: Histories, headline: str) -> Figure:
    figure.suptitle(f"Patient {plain(history.ids[0])}: {headline}\nResearch software, not a medical device", wrap=True)
    shared_legend(figure)
    return figure


@styled
def prediction(
    model: Mixture, patient: Patients, landmark: float, horizon: float, uncertainty: str = "parameters"
) -> Figure:
    """The marker so far with its forecast, and each cause's risk over the horizon."""
    if not isinstance(model, Mixture):
        raise InputError("Only a joint model or an average has curves to draw; a landmark model gives single risks.")
    landmark = finite_number(landmark, "landmark")
    history = model.read_one(patient, landmark)
    end = min(landmark + finite_number(horizon, "horizon", positive=True), model.follow_up)
    return _finish(_page(model, history, landmark, end, uncertainty, 2), history, "marker and risk")


@styled
def plan(plan: Plan, uncertainty: str = "parameters", name_time: Callable[[float], str] = "{:.4g}".format) -> Figure:
    """The marker, the risk curve, and the candidates' gains with the proposed visits. `name_time` can give dates."""
    wait = max(plan.window_end - plan.landmark, 0.02 * plan.model.follow_up)
    end = min(plan.landmark + 1.5 * wait, plan.model.follow_up)
    figure = _page(plan.model, plan.history, plan.landmark, end, uncertainty, 3)
    _, risk_axes, gain_axes = figure.axes
    for ax in figure.axes:
        ax.axvspan(plan.landmark, plan.window_end, color=COLOURS[4], alpha=0.12, linewidth=0, label="Window")
        for time in plan.times:
            ax.axvline(time, color=COLOURS[1], linewidth=1.1, linestyle="-.", label="Proposed visit")
    risk_axes.axhline(
        1 - plan.min_survival, color=GREY, linewidth=0.8, linestyle="--", label="Limit on the risk of any event"
    )
    risk_axes.set_ylim(top=min(max(risk_axes.get_ylim()[1], 1.15 * (1 - plan.min_survival)), 1))
    candidates, last = plan.candidates, plan.candidates.times.map(max)
    gain_axes.errorbar(
        last, candidates.ekl, 2 * candidates.ekl_se, fmt=".", color=GREY, linewidth=0.7, label="Candidate"
    )
    gain_axes.plot(
        last[candidates.best], candidates.ekl[candidates.best], "*", color=COLOURS[1], markersize=11, label="Best"
    )
    gain_axes.set_ylim(0, 1.2 * max(candidates.ekl.max(), 1e-4))
    gain_axes.set(ylabel="Information gain (nats)", title="Candidates, each at its last visit")
    visits = ", ".join(map(name_time, plan.times))
    return _finish(figure, plan.history, "see now" if plan.see_now else f"visit at {visits}")
