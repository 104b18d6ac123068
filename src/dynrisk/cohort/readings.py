"""A marker's values from its columns: numbers, results beyond a detection limit, counts, signs and grades."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynrisk.cohort.causes import category_key
from dynrisk.cohort.grades import MOST_LEVELS, SIGNS, ranks
from dynrisk.cohort.laboratory import beyond_limits
from dynrisk.cohort.tables import Tables
from dynrisk.errors import InputError, first_few
from dynrisk.formulas.expressions import Memory, evaluate, variables
from dynrisk.io.columns import column, find_column, label, labels, numbers, offence, value_codes

CONTINUOUS = ("gaussian", "student")
COUNTS = ("poisson", "negative_binomial")
GRADED = ("binomial", "ordinal")
FAMILIES = (*CONTINUOUS, *COUNTS, *GRADED)


class Measured(NamedTuple):
    """The visits (positions) that measure a marker, with its values and their censoring."""

    row: np.ndarray
    value: np.ndarray
    censoring: np.ndarray


@dataclass(frozen=True)
class Reading:
    """How one marker is read: its `name`, the `expression` that gives its values, and their `family`.

    `levels` are the labels of a binomial or ordinal marker, lowest first. Its values are positions among them.
    """

    name: str
    expression: str
    family: str = "gaussian"
    levels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.family not in FAMILIES:
            raise InputError(f"family is one of {', '.join(FAMILIES)}; not {self.family!r}.")
        object.__setattr__(self, "levels", tuple(map(label, self.levels)))
        most = {"binomial": 2, "ordinal": MOST_LEVELS}.get(self.family, 0)
        if self.levels and not 2 <= len(set(map(category_key, self.levels))) == len(self.levels) <= most:
            raise InputError(
                f"The {self.family} marker {self.name!r} cannot have the levels {first_few(self.levels, 12)}. "
                f"A binomial marker has two, an ordinal one from 2 to {MOST_LEVELS}, and all must differ."
            )

    @classmethod
    def of(cls, expression: str, name: str | None = None, family: str = "gaussian") -> "Reading":
        """A marker is named by the first column that it reads."""
        return cls(name or next(iter(variables(expression)), expression), expression, family)

    def is_in(self, tables: Tables) -> bool:
        """Whether the visits have the marker's column."""
        return tables.kept.has(variables(self._as_held(tables))[0])

    def learn(self, tables: Tables, memory: Memory) -> "Reading":
        """With the levels that a binomial or ordinal marker shows, unless they were given."""
        if self.levels or self.family not in GRADED:
            return self
        row, values = self._grades(tables, memory)
        if not len(row):
            return self
        if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered:
            return replace(self, levels=tuple(values.cat.remove_unused_categories().cat.categories))
        text = labels(values)
        seen = sorted(text.categories)
        found = [SIGNS.get(category_key(value), np.nan) for value in seen] if self.family == "binomial" else ranks(seen)
        if found is None or np.isnan(found).any():
            odd = text.isin(seen if found is None else np.array(seen)[np.isnan(found)])
            expected = "0 and 1, no and yes, or the like" if self.family == "binomial" else "grades in an evident order"
            raise InputError(
                f"The {self.family} marker {self.name!r} has {offence(values, odd, tables.kept.whose[row])}, where "
                f"{expected} are expected. Correct them, or list the labels lowest first in Marker(levels=[...])."
            )
        by_rank = dict(zip(found[::-1], seen[::-1]))
        if len(by_rank) < 2:
            raise InputError(
                f"The {self.family} marker {self.name!r} is always {seen[0]!r}, so it has nothing to model."
            )
        return replace(self, levels=tuple(by_rank[rank] for rank in sorted(by_rank)))

    def measure(self, tables: Tables, memory: Memory) -> Measured:
        """The marker's values at the kept visits."""
        if self.family in GRADED:
            row, values = self._grades(tables, memory)
            found = Measured(row, self._positions(values, tables.kept.whose[row]), np.zeros(len(row), dtype=int))
        else:
            found = self._numbers(tables, memory)
        whose = tables.kept.whose[found.row]
        if (untimed := np.isnan(tables.kept.time[found.row])).any():
            raise InputError(
                f"Column {tables.layout.time!r} is missing at visits with a value of {self.expression!r} "
                f"(patients {first_few(whose[untimed])})."
            )
        if self.family in COUNTS and (bad := (found.value < 0) | (found.value % 1 != 0)).any():
            raise InputError(
                f"The {self.family} marker {self.name!r} must be a count, a whole number from 0 on, but has "
                f"{offence(pd.Series(found.value), bad, whose)}."
            )
        return found

    @property
    def own_column(self) -> str:
        """The name of a column that holds the expression's values."""
        return self.expression.replace("`", "")

    def _as_held(self, tables: Tables) -> str:
        """The expression, or its own column: a simulated cohort holds the marker already transformed."""
        return f"`{self.own_column}`" if self.own_column in tables.kept.table.columns else self.expression

    def _grades(self, tables: Tables, memory: Memory) -> tuple[np.ndarray, pd.Series]:
        expression = self._as_held(tables)
        if (name := variables(expression)[0]) != expression.strip("`"):
            row, value, _ = self._numbers(tables, memory)
            return row, pd.Series(value)
        values = column(tables.kept.table, name, "the visits")
        row = np.flatnonzero(value_codes(values) >= 0)
        return row, values.iloc[row]

    def _positions(self, values: pd.Series, whose: np.ndarray) -> np.ndarray:
        text, known = labels(values), {category_key(level): place for place, level in enumerate(self.levels)}

        def position(value: str) -> float:
            if category_key(value) in known:
                return known[category_key(value)]
            # Another word of the same rank, such as Y for yes.
            order = ranks([*self.levels, value]) or [np.nan]
            return order.index(order[-1]) if order[:-1].count(order[-1]) == 1 else np.nan

        result = np.array([position(value) for value in text.categories], dtype=float)[text.codes]
        if (bad := np.isnan(result)).any():
            raise InputError(
                f"The {self.family} marker {self.name!r} has {offence(values, bad, whose)}, but its levels are "
                f"{first_few(self.levels, MOST_LEVELS)}."
            )
        return result

    def _numbers(self, tables: Tables, memory: Memory) -> Measured:
        rows, expression = tables.kept, self._as_held(tables)
        data: dict[str, np.ndarray] = {}
        sides = {}
        for name in variables(expression):
            if data and not rows.has(name) and find_column(tables.subjects, name) is not None:
                data[name] = numbers(column(tables.subjects, name), rows.ids)[rows.patient]
                continue
            values = column(rows.table, name, "the visits")
            side, limit = beyond_limits(values)
            if side.any() and self.family not in CONTINUOUS:
                raise InputError(
                    f"The {self.family} marker {self.name!r} has {offence(values, side != 0, rows.whose)}. Only "
                    f"gaussian and student markers can be censored. "
                    f"Give a rule, as in detection_limits={{{name!r}: 'limit'}}."
                )
            if side.any():
                sides[name], values = side, values.mask(side != 0)
            data[name] = np.where(side != 0, limit, numbers(values, rows.whose))
        row = np.flatnonzero(~np.isnan(list(data.values())).any(axis=0))
        data, whose = {name: values[row] for name, values in data.items()}, rows.whose[row]
        value = evaluate(expression, data, memory, whose)
        if isinstance(value, pd.Categorical) or value.shape[1] != 1:
            raise InputError(f"The marker {self.expression!r} must be one number at each visit.")
        censoring = np.zeros(len(row), dtype=int)
        for name, side in sides.items():
            # A little and well past the limit, the transform must move one way, which is the side of the truth.
            beyond, reach = side[row] != 0, side[row] * np.where(data[name] == 0, 1, np.abs(data[name]))
            near, far = (
                np.sign(evaluate(expression, data | {name: data[name] + share * reach}, memory, whose) - value)[:, 0]
                for share in (1e-3, 0.9)
            )
            if (bad := beyond & ((near * far <= 0) | (near * censoring < 0))).any():
                raise InputError(
                    f"Column {name!r} is beyond a detection limit for patients {first_few(whose[bad])}, which puts "
                    f"{self.expression!r} on no one side of a value. "
                    f"Give a rule, as in detection_limits={{{name!r}: 'half'}}."
                )
            censoring[beyond] = near[beyond]
        return Measured(row, value[:, 0], censoring)
