"""One patient's marker and risks as curves: what a picture of a prediction or a plan shows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dynrisk.cohort.histories import Histories
from dynrisk.joint.prediction import Mixture
from dynrisk.prediction.predictor import Estimate

_MARKER_POINTS = 40
_RISK_POINTS = 10
_DRAWS = 256  # limits are then within about a line's width


class Outlook(NamedTuple):
    """visits: time, value. marker: time, value, lower, upper. risks: cause, time, risk, lower, upper."""

    visits: pd.DataFrame
    marker: pd.DataFrame
    risks: pd.DataFrame


def outlook(
    model: Mixture, history: Histories, landmark: float, end: float, uncertainty: str, seed: int = 0
) -> Outlook:
    """From time 0 to `end`, with 95% limits, for a history that stops at the landmark."""
    times = np.union1d(np.linspace(0, end, _MARKER_POINTS), landmark)
    horizons = np.linspace(0, end - landmark, _RISK_POINTS + 1)
    marker = Estimate(*np.array(model.marker_values(history, landmark, times, 0.95, seed))[:, :, 0])
    risks = model.risks(history, landmark, horizons[1:], 0.95, seed, uncertainty=uncertainty, draws=_DRAWS)
    keys = {"cause": np.repeat(model.causes, len(horizons)), "time": np.tile(landmark + horizons, len(model.causes))}
    from_zero = np.pad(np.array(risks)[:, 0], ((0, 0), (0, 0), (1, 0))).reshape(3, -1)
    return Outlook(
        pd.DataFrame({"time": history.time, "value": history.value}),
        pd.DataFrame({"time": times, "value": marker.value[0], "lower": marker.lower[0], "upper": marker.upper[0]}),
        pd.DataFrame(keys | dict(zip(("risk", "lower", "upper"), from_zero))),
    )
