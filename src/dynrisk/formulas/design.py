"""Formulas, frozen at the fit into columns that are each (a function of time) x (a function of covariates)."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.errors import InputError
from dynrisk.formulas.expressions import Memory, evaluate, variables
from dynrisk.formulas.terms import MOST_COLUMNS, Term

Product = tuple[tuple[str, int], ...]
"""One column of each of some expressions, to be multiplied."""


@dataclass(frozen=True)
class Design:
    """The columns of one formula, with all that they learnt from the data."""

    names: tuple[str, ...]
    of_time: tuple[Product, ...]
    of_covariates: tuple[Product, ...]
    memory: Memory

    @classmethod
    def learn(cls, terms: Sequence[Term], data: Mapping[str, Any], time: str, ids: np.ndarray) -> "Design":
        """Expand the terms on the learning rows. Categories get treatment contrasts, by R's rule."""
        memory: Memory = {}
        values = {factor: evaluate(factor, data, memory, ids) for term in terms for factor in term}
        for factor in values:
            if time in variables(factor) and len(variables(factor)) > 1:
                raise InputError(
                    f"The term {factor!r} mixes {time!r} with a covariate inside one function. "
                    f"Write it as a sum or an interaction, such as '{time} + age' or '{time}:age'."
                )
        contrasted = _contrasted(terms, {f for f, value in values.items() if isinstance(value, pd.Categorical)})
        columns: list[tuple[tuple[str, int, str], ...]] = []
        for term in terms:
            choices = [_columns_of(factor, values[factor], (term, factor) in contrasted) for factor in term]
            columns.extend(itertools.islice(itertools.product(*choices), MOST_COLUMNS + 1))
            if len(columns) > MOST_COLUMNS:
                raise InputError(f"The term {':'.join(term)!r} takes the formula past {MOST_COLUMNS} columns.")
        return cls(
            names=tuple(":".join(name for *_, name in parts) or "Intercept" for parts in columns),
            of_time=tuple(tuple((f, i) for f, i, _ in parts if time in variables(f)) for parts in columns),
            of_covariates=tuple(tuple((f, i) for f, i, _ in parts if time not in variables(f)) for parts in columns),
            memory=memory,
        )

    @classmethod
    def without_intercept(cls, terms: Sequence[Term], data: Mapping[str, Any], time: str, ids: np.ndarray) -> "Design":
        """Coded as if there were an intercept, whose place a baseline hazard takes."""
        full = cls.learn([(), *(term for term in terms if term)], data, time, ids)
        return cls(full.names[1:], full.of_time[1:], full.of_covariates[1:], full.memory)

    def parts(self, varying: Sequence[str]) -> tuple[list[Product], list[Product]]:
        """Each column's function of the covariates, split into what is constant and what reads a `varying` one."""
        changes = {f for product in self.of_covariates for f, _ in product if set(variables(f)) & set(varying)}
        return (
            [tuple(part for part in product if part[0] not in changes) for product in self.of_covariates],
            [tuple(part for part in product if part[0] in changes) for product in self.of_covariates],
        )

    def covariate_columns(self, data: Mapping[str, Any], ids: np.ndarray) -> np.ndarray:
        """Each column's function of the covariates: shape (patients, columns)."""
        return multiply(self.of_covariates, data, self.memory, len(ids), ids)


def _contrasted(terms: Sequence[Term], categorical: set[str]) -> list[tuple[Term, str]]:
    """R's rule: a category drops its first level in a term whose other factors all lie in one earlier term.

    Without an intercept, the first category keeps all its levels.
    """
    uses = [(i, term, factor) for i, term in enumerate(terms) for factor in term if factor in categorical]
    if () not in terms:
        uses = uses[1:]
    return [
        (term, factor) for i, term, factor in uses if any(set(term) - {factor} <= set(earlier) for earlier in terms[:i])
    ]


def _columns_of(factor: str, value: Any, contrasted: bool) -> list[tuple[str, int, str]]:
    """The factor, position and name of each column that a factor brings to a term."""
    name = factor[1:-1] if re.fullmatch("`[^`]*`", factor) else factor
    if not isinstance(value, pd.Categorical):
        width = value.shape[1]
        return [(factor, i, name if width == 1 else f"{name}[{i + 1}]") for i in range(width)]
    if not contrasted:
        return [(factor, i, f"{name}[{level}]") for i, level in enumerate(value.categories)]
    if len(value.categories) < 2:
        raise InputError(f"{factor!r} has one category only, so its effect cannot be identified.")
    return [(factor, i, f"{name}[T.{level}]") for i, level in enumerate(value.categories) if i]


def multiply(
    products: Sequence[Product],
    data: Mapping[str, Any],
    memory: Memory,
    rows: int,
    ids: np.ndarray | None = None,
) -> np.ndarray:
    """Evaluate products of expressions: shape (rows, products)."""
    values = {f: evaluate(f, data, memory, ids) for f in {factor for product in products for factor, _ in product}}
    result = np.ones((len(products), rows))
    for out, product in zip(result, products):
        for factor, i in product:
            value = values[factor]
            out *= value.codes == i if isinstance(value, pd.Categorical) else value[:, i]
    return result.T


def require_independent(matrix: np.ndarray, names: Sequence[str], what: str) -> None:
    """Refuse the first column that is a combination of those before it."""
    norms = np.linalg.norm(matrix, axis=0)
    left_over = np.zeros(len(names))
    diagonal = np.abs(np.diag(np.linalg.qr(matrix / np.where(norms > 0, norms, 1), mode="r")))
    left_over[: len(diagonal)] = diagonal
    # Above the error of a differenced slope (1e-9), below any effect that data could estimate.
    if (dependent := left_over < 1e-7).any():
        raise InputError(
            f"{names[int(dependent.argmax())]!r} cannot be identified in {what}: "
            "it is constant, or a combination of the other terms. Remove it or one of them."
        )
