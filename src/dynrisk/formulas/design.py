"""Formulas, frozen at the fit into columns that are each (a function of time) x (a function of covariates)."""

import itertools
import keyword
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.errors import InputError
from dynrisk.formulas.expressions import Memory, evaluate, variables

MOST_CHARACTERS = 2000
MOST_COLUMNS = 200
_MOST_PRODUCTS = 20_000  # of terms, before repeats are dropped: formulaic takes under a second for these

Term = tuple[str, ...]
"""The expressions that a term multiplies; none for the intercept."""
Product = tuple[tuple[str, int], ...]
"""One column of each of some expressions, to be multiplied."""


def _count_products(node: Any) -> int:
    """A bound on the terms that a node of formulaic's syntax tree expands to. Refuses too many before they are made."""
    if not hasattr(node, "operator"):
        return 1
    counts, symbol = [_count_products(argument) for argument in node.args], node.operator.symbol
    if symbol in ("**", "^"):
        power = str(node.args[1])
        if not re.fullmatch("[1-9]", power):
            raise InputError("a power of terms is a whole number from 1 to 9. For arithmetic, write I(x ** 0.5)")
        count = counts[0] ** int(power)
    else:
        count = {":": math.prod(counts), "*": math.prod(counts) + sum(counts)}.get(symbol, sum(counts))
    if count > _MOST_PRODUCTS:
        raise InputError(f"it expands to more than {MOST_COLUMNS} columns")
    return count


@lru_cache(maxsize=256)
def _parse(formula: str) -> tuple[tuple[Term, ...] | None, tuple[Term, ...]]:
    from formulaic import Formula
    from formulaic.parser import DefaultFormulaParser

    def terms(side: Any) -> tuple[Term, ...]:
        return tuple(tuple(expression(f) for f in term.factors if f.expr != "1") for term in side)

    def expression(factor: Any) -> str:
        plain = factor.expr.isidentifier() and not keyword.iskeyword(factor.expr)
        return f"`{factor.expr}`" if factor.eval_method.value == "lookup" and not plain else factor.expr

    try:
        _count_products(DefaultFormulaParser().get_ast(formula))
        parsed: Any = Formula(formula)
        sides = (terms(parsed.lhs), terms(parsed.rhs)) if hasattr(parsed, "lhs") else (None, terms(parsed))
    except Exception as error:  # on text that is no formula, the parser raises many kinds beside its own
        reason = str(error).partition("\n")[0]
        raise InputError(f"Cannot read the formula {formula!r}: {reason}") from None
    for term in (*(sides[0] or ()), *sides[1]):
        for factor in term:
            variables(factor)
    return sides


def _checked(formula: str) -> tuple[tuple[Term, ...] | None, tuple[Term, ...]]:
    if not isinstance(formula, str) or len(formula) > MOST_CHARACTERS:
        raise InputError(f"A formula is text of at most {MOST_CHARACTERS} characters, not {formula!r:.80}.")
    return _parse(formula)


def right_side(formula: str) -> tuple[Term, ...]:
    """The terms of a formula such as `~ age * sex`."""
    left, right = _checked(formula)
    if left is not None:
        raise InputError(f"The formula {formula!r} must have nothing before its ~.")
    return right


def both_sides(formula: str) -> tuple[str, tuple[Term, ...]]:
    """The marker and the terms of a formula such as `log(bili) ~ year`."""
    left, right = _checked(formula)
    if left is None or len(left) != 1 or len(left[0]) != 1:
        raise InputError(f"The formula {formula!r} needs one marker before its ~, as in 'log(bili) ~ year'.")
    return left[0][0], right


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
        spanned: set[frozenset[str]] = set()
        columns: list[tuple[tuple[str, int, str], ...]] = []
        for term in terms:
            choices = []
            for factor in term:
                value = values[factor]
                name = factor.strip("`") if factor[0] == "`" else factor
                rest = frozenset(term) - {factor}
                if not isinstance(value, pd.Categorical):
                    width = value.shape[1]
                    choices.append([(factor, i, name if width == 1 else f"{name}[{i + 1}]") for i in range(width)])
                elif rest in spanned:
                    choices.append([(factor, i, f"{name}[T.{v}]") for i, v in enumerate(value.categories) if i])
                    if len(value.categories) < 2:
                        raise InputError(f"{factor!r} has one category only, so its effect cannot be identified.")
                else:
                    choices.append([(factor, i, f"{name}[{v}]") for i, v in enumerate(value.categories)])
                    spanned.add(rest)
            spanned.add(frozenset(term))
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
    def for_hazard(cls, formula: str, data: Mapping[str, Any], time: str, ids: np.ndarray) -> "Design":
        """Baseline covariates, with no intercept: the baseline hazard takes its place."""
        terms = [(), *(term for term in right_side(formula) if term)]
        if any(time in variables(factor) for term in terms for factor in term):
            raise InputError(f"The hazard formula {formula!r} may hold baseline covariates only, not {time!r}.")
        full = cls.learn(terms, data, time, ids)
        return cls(full.names[1:], full.of_time[1:], full.of_covariates[1:], full.memory)

    def covariate_columns(self, data: Mapping[str, Any], ids: np.ndarray) -> np.ndarray:
        """Each column's function of the covariates: shape (patients, columns)."""
        return multiply(self.of_covariates, data, self.memory, len(ids), ids)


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
