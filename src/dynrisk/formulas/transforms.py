"""The functions that a formula may call.

A learning function takes `memory` first: a list that it fills from the data at the fit, and only reads later.
"""

import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.arguments import whole_number
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import folded, label, labels
from dynrisk.io.privacy import apart_from_rare, rounded_range
from dynrisk.numerics.splines import b_splines, clamped, natural_splines

MOST_COLUMNS = 50


def _learnt_from(x: np.ndarray) -> np.ndarray:
    if not len(x):
        raise InputError("it learns from data, and there are none. Give its knots and bounds, or a cohort")
    return x


def _knots(x: np.ndarray, count: int, knots: Any, bounds: Any, ids: np.ndarray | None) -> list[float]:
    lower, upper = rounded_range(_learnt_from(x), ids) if bounds is None else bounds
    if knots is None:
        shares = np.linspace(0, 1, whole_number(count, "the number of knots", 0, MOST_COLUMNS) + 2)[1:-1]
        knots = np.quantile(_learnt_from(x[(x >= lower) & (x <= upper)]), shares) if count else []
        if bounds is None:
            knots = [apart_from_rare(knot, x, ids) for knot in knots]
    whole_number(np.size(knots), "the number of knots", 0, MOST_COLUMNS)
    result = np.array([lower, *np.sort(np.atleast_1d(knots)), upper], dtype=float)
    if not (np.diff(result) > 0).all():
        raise InputError(f"its knots {result.tolist()} must be distinct and inside the bounds. Lower df, or give knots")
    return result.tolist()


def ns(
    memory: list, x: np.ndarray, df: float = 1, knots: Any = None, bounds: Any = None, *, ids: np.ndarray | None
) -> np.ndarray:
    """Natural cubic splines, with knots at quantiles unless given."""
    memory[:] = memory or _knots(x, int(df) - 1, knots, bounds, ids)
    return natural_splines(x, np.array(memory))


def bs(
    memory: list,
    x: np.ndarray,
    df: float = 0,
    knots: Any = None,
    degree: float = 3,
    bounds: Any = None,
    *,
    ids: np.ndarray | None,
) -> np.ndarray:
    """B-splines without the first, with knots at quantiles unless given."""
    order = whole_number(int(degree), "degree", 1, 5)
    memory[:] = memory or _knots(x, int(df or order) - order, knots, bounds, ids)
    return b_splines(x, clamped(np.array(memory), order), order)[:, 1:]


def poly(memory: list, x: np.ndarray, degree: float = 1) -> np.ndarray:
    """Polynomials that are orthonormal on the learning data."""
    order = whole_number(int(degree), "degree", 1, 10)
    mean, spread = memory[:2] or (float(_learnt_from(x).mean()), float(x.std()))
    powers = np.vander((x - mean) / spread, order + 1, increasing=True)
    if not memory:
        triangle = np.linalg.qr(powers, mode="r")
        memory[:] = [mean, spread, (np.linalg.inv(triangle) * np.sign(np.diag(triangle))).tolist()]
    return (powers @ np.array(memory[2]))[:, 1:]


def center(memory: list, x: np.ndarray) -> np.ndarray:
    """`x` less its learning mean."""
    memory[:] = memory or [float(_learnt_from(x).mean())]
    return x - memory[0]


def scale(memory: list, x: np.ndarray) -> np.ndarray:
    """`x` in learning standard deviations from its learning mean."""
    memory[:] = memory or [float(_learnt_from(x).mean()), float(x.std(ddof=1))]
    return (x - memory[0]) / memory[1]


def _levels(x: Any) -> list:
    """The values that occur: in a `Categorical`'s own order, or else sorted."""
    seen = list(pd.Categorical(x).remove_unused_categories().categories)
    if isinstance(x, pd.Categorical) or not all(isinstance(level, str) for level in seen):
        return seen
    return sorted(seen, key=_dictionary_order)


def _dictionary_order(text: str) -> list[tuple[bool, str]]:
    """As R sorts in an English locale: case and accents do not count, and signs come before digits and letters."""
    return [(c.isalnum(), c) for c in unicodedata.normalize("NFD", folded(text)) if not unicodedata.combining(c)]


def categorical(memory: list, x: Any, levels: Sequence[object] | None = None) -> pd.Categorical:
    """`x` as categories; the first level is the reference."""
    if not memory:
        memory[:] = [label(level) for level in (_levels(_learnt_from(x)) if levels is None else levels)]
    text = labels(pd.Series(x))
    known = pd.Index([folded(level) for level in memory])
    if known.has_duplicates:
        raise InputError(f"its categories {first_few(memory, 12)} differ only in letter case. Spell each one way")
    codes = known.get_indexer([folded(level) for level in text.categories])
    return pd.Categorical.from_codes(np.append(codes, -1)[text.codes], pd.Index(memory, dtype=object))


LEARNING: dict[str, Callable[..., Any]] = {
    "ns": ns,
    "bs": bs,
    "poly": poly,
    "center": center,
    "scale": scale,
    "C": categorical,
    "strata": categorical,
}
PLAIN: dict[str, Callable[..., Any]] = {
    "I": lambda x: x,
    "log": lambda x: np.log(x),
    "log2": lambda x: np.log2(x),
    "log10": lambda x: np.log10(x),
    "log1p": lambda x: np.log1p(x),
    "exp": lambda x: np.exp(x),
    "sqrt": lambda x: np.sqrt(x),
    "abs": lambda x: np.abs(x),
    "minimum": lambda x, y: np.minimum(x, y),
    "maximum": lambda x, y: np.maximum(x, y),
}
