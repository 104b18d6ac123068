"""Groups of patients, or of periods, that each have their own baseline hazard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from dynrisk.errors import InputError, first_few
from dynrisk.formulas.expressions import Memory, evaluate

MOST_STRATA = 50


@dataclass(frozen=True)
class Strata:
    """`levels` are the combinations of all causes' `factors` that were seen. With no factor there is one, empty."""

    factors: tuple[str, ...] = ()
    levels: tuple[tuple[str, ...], ...] = ((),)
    memory: Memory | None = None

    @classmethod
    def learn(cls, factors: Sequence[str], data: Mapping[str, Any], ids: np.ndarray) -> "Strata":
        """With no rows to learn from, every combination of the stated levels."""
        if not factors:
            return cls()
        memory: Memory = {}
        values = [evaluate(factor, data, memory, ids) for factor in factors]
        seen = np.unique([value.codes for value in values], axis=1).T.tolist()
        count = len(seen) or int(np.prod([len(value.categories) for value in values]))
        if count > MOST_STRATA:
            raise InputError(f"{' and '.join(factors)} make {count} strata, and the limit is {MOST_STRATA}.")
        codes = seen or product(*(range(len(value.categories)) for value in values))
        return cls(tuple(factors), tuple(tuple(v.categories[c] for v, c in zip(values, row)) for row in codes), memory)

    def names(self, factors: Sequence[str]) -> list[str]:
        """What a cause with only these factors calls each stratum."""
        return [", ".join(v for f, v in zip(self.factors, level) if f in factors) for level in self.levels]

    def of(self, data: Mapping[str, Any], ids: np.ndarray) -> np.ndarray:
        """Each row's position among the `levels`."""
        matches = np.ones((len(self.levels), len(ids)), dtype=bool)
        for factor, wanted in zip(self.factors, zip(*self.levels)):
            value = evaluate(factor, data, self.memory or {}, ids)
            matches &= value.codes == value.categories.get_indexer(wanted)[:, None]
        if (unknown := ~matches.any(axis=0)).any():
            raise InputError(
                f"Patients {first_few(ids[unknown])} are in a combination of {' and '.join(self.factors)} that nobody "
                "in the learning cohort had, so it has no baseline hazard."
            )
        return matches.argmax(axis=0)
