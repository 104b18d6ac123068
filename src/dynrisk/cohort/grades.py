"""Signs and grades as people type them, and the order of their labels."""

import re
from collections.abc import Sequence

import pandas as pd

from dynrisk.cohort.causes import category_key

MOST_LEVELS = 20

_NO = "0 no n f none absent negative neg - nein non nee normal"
_YES = "1 yes y t present positive pos + ja oui abnormal"
SIGNS = dict.fromkeys(_NO.split(), 0) | dict.fromkeys(_YES.split(), 1)
"""The words for a sign that is absent (0) or present (1)."""

# Lowest first. Words between two bars are of one rank.
_SCALES = (
    "0,no,none,absent,normal,negative,neg,-|trace,minimal|slight,mild|moderate|marked,severe|very severe",
    "0,none,negative,neg,-|trace|+,1+|++,2+|+++,3+|++++,4+",
    "none|very low|low|medium,moderate,intermediate,normal|high|very high",
    "never|rarely,seldom|sometimes|often|always",
    "very poor|poor|fair|good|very good|excellent",
    "0|i|ii|iii|iv|v|vi|vii|viii|ix|x",
)
_RANKS = [
    SIGNS,
    *({word: rank for rank, words in enumerate(scale.split("|")) for word in words.split(",")} for scale in _SCALES),
]
_PREFIX = r"^(?:(?:grade|stage|class|score|level|nyha|ecog)[ _-]*|[a-z](?=\d))"


def ranks(labels: Sequence[str]) -> Sequence[float] | None:
    """A number for each label that puts them in order, or None if their order is not evident."""
    keys = [category_key(label) for label in labels]
    prefixes = {found[0].strip(" _-") if (found := re.match(_PREFIX, key)) else "" for key in keys}
    if len(prefixes) == 1:
        keys = [re.sub(_PREFIX, "", key) for key in keys]
    numbers = pd.to_numeric(pd.Series(keys, dtype=object), errors="coerce")
    if numbers.notna().all():
        return list(numbers)
    return next(([scale[key] for key in keys] for scale in _RANKS if scale.keys() >= set(keys)), None)
