"""The optimal schedule of visits, and a plan of tests for a silent event."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure

from dynrisk.errors import InputError
from dynrisk.plots.style import COLOURS, GREY, label, panels, plain, shared_legend, styled
from dynrisk.scheduling.detection import DetectionPlan
from dynrisk.scheduling.optimal import OptimalSchedule

_RISKS = 60


def _percent(value: float, position: int) -> str:
    return f"{100 * value:.3g}%"


@styled
def schedule(policy: OptimalSchedule) -> Figure:
    """The wait that an optimal schedule gives, against time and the patient's risk.

    The patient is otherwise typical of those at that risk: in the trend of their hazard, and in how well it is known.

    Parameters
    ----------
    policy
        From `optimal_schedule`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = dr.plots.schedule(policy)
    """
    if not isinstance(policy, OptimalSchedule):
        raise InputError(f"Expected the result of optimal_schedule, not {type(policy).__name__}.")
    edges = np.linspace(0, policy.threshold, _RISKS + 1)
    waits = policy.typical_waits((edges[1:] + edges[:-1]) / 2)
    figure, axes = panels(1, 1, 3.2)
    ax, n, layout = axes[0, 0], len(policy.waits), policy.model.inputs.layout
    ranks = np.ma.masked_array(np.searchsorted(policy.waits, waits), np.isinf(waits))
    colours = colormaps["viridis"].resampled(n).with_extremes(bad="0.9")
    mesh = ax.pcolormesh(policy.times, edges, ranks.T, cmap=colours, norm=BoundaryNorm(np.arange(n + 1) - 0.5, n))
    bar = figure.colorbar(mesh, ticks=range(n), label="Wait (grey: no further visit)")
    bar.set_ticklabels([f"{wait:.2f}".rstrip("0").rstrip(".") if wait < 10 else f"{wait:.0f}" for wait in policy.waits])
    bar.minorticks_off()
    ax.axhspan(policy.threshold, 1.12 * policy.threshold, color=COLOURS[1], alpha=0.25, linewidth=0)
    ax.text((policy.start + policy.end) / 2, 1.06 * policy.threshold, "Alarm", ha="center", va="center")
    ax.set(
        xlabel=plain(label(layout.time, f"Time ({layout.unit})" if layout.unit else None)),
        ylabel=f"Risk of any event within a horizon of {policy.horizon:g}",
        ylim=(0, 1.12 * policy.threshold),
        title=f"A visit costs {policy.visit_cost:g} missed events, and a false alarm {policy.false_alarm_cost:g}",
    )
    ax.yaxis.set_major_formatter(_percent)
    return figure


@styled
def tests(plan: DetectionPlan) -> Figure:
    """A plan of tests on the patient's risk curve, and expected tests against expected delay at other prices.

    Parameters
    ----------
    plan
        From `plan_tests`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> plan = dr.plan_tests(fit, patient, landmark=2, last_test=1, until=6, tests_per_delay=4)
    >>> figure = dr.plots.tests(plan)
    """
    if not isinstance(plan, DetectionPlan):
        raise InputError(f"Expected the result of plan_tests, not {type(plan).__name__}.")
    figure, axes = panels(1, 2, 2.8)
    (left, right), curve, frontier = axes[0], plan.curve, plan.frontier
    left.plot(curve.time, curve.risk, color="black")
    left.axvline(plan.landmark, color="black", linewidth=0.7, linestyle=":", label="Today")
    left.plot(plan.times, np.interp(plan.times, curve.time, curve.risk), "D", color=COLOURS[1], label="Proposed test")
    left.set(xlabel="Time", ylabel="Risk since the last test", ylim=0)
    left.yaxis.set_major_formatter(_percent)
    shown = frontier[frontier.expected_tests <= max(3 * plan.expected_tests, 8)]
    right.plot(shown.expected_delay, shown.expected_tests, "o-", color=GREY, label="At another price")
    right.plot(plan.expected_delay, plan.expected_tests, "*", color=COLOURS[1], markersize=12, label="This plan")
    right.set(xlabel="Expected delay in detection", ylabel="Expected tests", xlim=0, ylim=0)
    shared_legend(figure, 4)
    return figure
