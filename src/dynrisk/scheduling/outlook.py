"""One patient's markers and risks as curves: what a picture of a prediction or a plan shows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs
from dynrisk.joint.prediction import Mixture

_MARKER_POINTS = 40
_RISK_POINTS = 10
_DRAWS = 256  # limits are then within about a line's width


class Outlook(NamedTuple):
    """Three tables, in which a marker goes by its name and has the values of `predict_marker`.

    visits: marker, time, value, censoring. marker: marker, time, value, lower, upper.
    risks: cause, time, risk, lower, upper.
    """

    visits: pd.DataFrame
    marker: pd.DataFrame
    risks: pd.DataFrame

    def of_marker(self, name: str) -> "Outlook":
        """The same with one marker."""
        return Outlook(self.visits[self.visits.marker == name], self.marker[self.marker.marker == name], self.risks)


def measured(inputs: Inputs, history: Histories) -> pd.DataFrame:
    """An outlook's `visits`."""
    marker = np.array([reading.name for reading in inputs.markers], dtype=object)[history.marker]
    return pd.DataFrame(
        {"marker": marker, "time": history.time, "value": history.value, "censoring": history.censoring}
    )


def outlook(
    model: Mixture, history: Histories, landmark: float, end: float, uncertainty: str, seed: int = 0
) -> Outlook:
    """Up to `end`, with 95% limits, for a history that stops at the landmark.

    The markers run from time 0, or from the first visit if that is earlier or entry may be delayed.
    """
    delayed = model.start > 0 or model.inputs.layout.entry is not None
    begin, changes = history.time.min(initial=landmark if delayed else 0.0), history.changes.time
    jumps = np.append(changes, changes - 1e-4 * (end - begin)).clip(begin, end)
    times = np.union1d(np.linspace(begin, end, _MARKER_POINTS), [landmark, *jumps])
    markers = np.array(model.marker_values(history, landmark, times, 0.95, seed)).reshape(3, -1)
    names = [reading.name for reading in model.inputs.markers]
    marker_keys = {"marker": np.repeat(names, len(times)), "time": np.tile(times, len(names))}

    horizons = np.linspace(0, end - landmark, _RISK_POINTS + 1)
    risks = model.risks(history, landmark, horizons[1:], 0.95, seed, uncertainty=uncertainty, draws=_DRAWS)
    keys = {"cause": np.repeat(model.causes, len(horizons)), "time": np.tile(landmark + horizons, len(model.causes))}
    from_zero = np.pad(np.array(risks)[:, 0], ((0, 0), (0, 0), (1, 0))).reshape(3, -1)
    return Outlook(
        measured(model.inputs, history),
        pd.DataFrame(marker_keys | dict(zip(("value", "lower", "upper"), markers))),
        pd.DataFrame(keys | dict(zip(("risk", "lower", "upper"), from_zero))),
    )
