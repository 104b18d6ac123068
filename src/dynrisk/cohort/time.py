"""The one rule for whether a time lies at or before another."""

import numpy as np

TOLERANCE = 2.0**-22  # relative: twice the spacing of single precision, which also covers sums such as 0.7 + 0.1


def at_or_before(time: np.ndarray | float, end: np.ndarray | float) -> np.ndarray:
    """time <= end, where either may have been rounded."""
    return np.asarray(time <= _reach(end))


def _reach(end: np.ndarray | float) -> np.ndarray:
    """The latest time that counts as `end`."""
    return np.asarray(end * (1 + TOLERANCE * np.sign(end)))


def after(time: np.ndarray | float, end: np.ndarray | float) -> np.ndarray:
    """time > end by more than rounding. A missing time is neither after nor at or before another."""
    return np.asarray(time > _reach(end))


def latest_row(
    patient: np.ndarray, time: np.ndarray, whose: np.ndarray, when: np.ndarray | float, just_before: bool = False
) -> np.ndarray:
    """Among rows sorted by patient and time, the last of `whose` at or before `when`, or -1."""
    bound = np.nan_to_num(-_reach(-when) if just_before else _reach(when))
    # Complex numbers sort by their real part first, so one search finds the patient and the time.
    found = np.searchsorted(patient + 1j * time, whose + 1j * bound, side="left" if just_before else "right") - 1
    return np.where(np.append(patient, -1)[found] == whose, found, -1)
