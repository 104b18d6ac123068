"""The library's errors and warnings."""

import sys
import warnings
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from pathlib import Path
from types import FrameType

_PACKAGE = str(Path(__file__).parent)

warning_collector: ContextVar[Callable[[str, type[Warning]], None] | None] = ContextVar("collector", default=None)
"""Where set, it takes the library's warnings. Python's filters are shared by all threads, and any library that
changes them for a moment in one thread can leave them changed for the others."""


class InputError(ValueError):
    """Data or arguments that cannot be used. The message names the cause.

    Examples
    --------
    >>> try:
    ...     dr.JointModel("y ~ time", covariance="block")
    ... except dr.InputError as error:
    ...     print(error)
    covariance is one of full, by_marker, diagonal; not 'block'.
    """


class DataWarning(UserWarning):
    """Rows were excluded, or a value is doubtful.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(record=True, action="always", category=dr.DataWarning) as caught:
    ...     risks = fit.predict(patient, landmark=2, horizon=10)
    >>> print(caught[0].message)
    The learning cohort's follow-up ends at 6; predictions past it are NaN.
    """


class ConvergenceWarning(UserWarning):
    """A fit or a Monte Carlo estimate should not be trusted.

    Examples
    --------
    To make a script stop at one:

    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=dr.ConvergenceWarning):
    ...     dr.MixedModel("y ~ time").fit(cohort).converged
    True
    """


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn, pointing at the caller's line rather than at the library's."""
    if (collect := warning_collector.get()) is not None:
        collect(message, category)
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def first_few(values: Iterable[object], most: int = 5) -> str:
    """List distinct values for a message: `1, 2, 3, 4, 5 and 7 more`."""
    distinct = list(dict.fromkeys(map(str, values)))
    more = f" and {len(distinct) - most} more" if len(distinct) > most else ""
    return ", ".join(value[:60] for value in distinct[:most]) + more
