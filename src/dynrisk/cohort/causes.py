"""From a status column to causes of event."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import folded, label, labels, offence

MOST_CAUSES = 10


def category_key(value: object) -> str:
    """The form in which statuses and categories are matched: "01", 1.0 and TRUE are all "1"."""
    text = folded(label(value))
    if re.fullmatch(r"-?\d{1,15}(\.\d+)?", text):
        return label(float(text))
    return {"false": "0", "true": "1"}.get(text, text)


def _keys(values: Any) -> list[str]:
    return [category_key(value) for value in (values if pd.api.types.is_list_like(values) else [values])]


def assign_causes(
    status: pd.Series, ids: np.ndarray, censored: Any, events: Mapping[str, Any] | None
) -> tuple[tuple[str, ...], np.ndarray]:
    """The causes' names, and for each patient 0 if censored or else 1 + the position of the cause."""
    text = labels(status)
    if text.isna().any():
        raise InputError(f"Column {status.name!r} has no status for patients {first_few(ids[text.isna()])}.")
    seen = {category_key(value): value for value in sorted(text.categories)}
    codes = dict.fromkeys(_keys(censored), 0)
    if codes and not codes.keys() & seen.keys():
        raise InputError(
            f"censored={censored!r} matches no value of {status.name!r}, which has "
            f"{first_few(seen.values(), 12)}. Give the value that means censored, or censored=[] if nobody "
            "is."
        )
    if events is None:
        events = {value: value for key, value in seen.items() if key not in codes}
    if not isinstance(events, Mapping) or len(events) > MOST_CAUSES:
        raise InputError(
            f"events must map at most {MOST_CAUSES} causes to values of {status.name!r}, as in "
            f"{{'death': 2}}, not {events!r:.200}."
        )
    for code, (cause, values) in enumerate(events.items(), start=1):
        for key in _keys(values):
            if codes.setdefault(key, code) != code:
                raise InputError(f"The status {key!r} is given to {cause!r} and also to censoring or another cause.")
    result = np.array([codes.get(category_key(value), -1) for value in text.categories], dtype=np.int64)[text.codes]
    if (result < 0).any():
        raise InputError(
            f"Column {status.name!r} has {offence(status, result < 0, ids)}, which is in neither censored nor events."
        )
    return tuple(map(str, events)), result


def by_cause(setting: Any, causes: Sequence[str], name: str) -> list[Any]:
    """One value for each cause, from a dict by cause or from a value that all share."""
    if not isinstance(setting, Mapping):
        return [setting] * len(causes)
    if set(setting) != set(causes):
        raise InputError(f"{name} is given for {first_few(setting)}, but the causes are {first_few(causes)}.")
    return [setting[cause] for cause in causes]


def every_value(setting: Any) -> list[Any]:
    """What such a setting holds, before the causes are known."""
    return list(setting.values()) if isinstance(setting, Mapping) else [setting]
