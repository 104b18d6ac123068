"""The expressions inside a formula: columns, arithmetic and listed functions, interpreted without `eval`."""

import ast
import keyword
import operator
import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.errors import InputError, first_few
from dynrisk.formulas.transforms import LEARNING, PLAIN
from dynrisk.io.columns import folded

Memory = dict[str, list]
"""What each learning call, such as `ns(year, df=2)`, took from the data at the fit."""

_MOST_PARTS = 120  # room for a spline's 50 knots, and too few to exhaust Python's stack
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


_text = lru_cache(maxsize=1024)(ast.unparse)


def _function_name(call: ast.Call) -> str:
    return _text(call.func).removeprefix("np.")


def _is_single(node: ast.expr) -> bool:
    """Whether a list's item is one fixed value. Lists of columns or of lists could broadcast to any size."""
    return not any(isinstance(part, ast.Name | ast.List | ast.Tuple) for part in ast.walk(node))


def _operands(node: ast.expr, expression: str) -> list[ast.expr]:
    """A node's operands. This is the list of what a formula may contain."""
    match node:
        case ast.Name() | ast.Constant(value=int() | float() | str()):
            return []
        case ast.List(elts=items) | ast.Tuple(elts=items) if all(map(_is_single, items)):
            return items
        case ast.UnaryOp(op=op) if type(op) in _OPERATORS:
            return [node.operand]
        case ast.BinOp(op=op) if type(op) in _OPERATORS:
            return [node.left, node.right]
        case ast.Compare(ops=[comparison]) if type(comparison) in _OPERATORS:
            return [node.left, *node.comparators]
        case ast.Call() if _function_name(node) in LEARNING | PLAIN and all(k.arg for k in node.keywords):
            return [*node.args, *(named.value for named in node.keywords)]
    raise InputError(
        f"{ast.unparse(node)!r} is not allowed in the formula term {expression!r}. A formula may use columns, "
        f"+ - * / **, comparisons and {', '.join([*PLAIN, *LEARNING])}. "
        "For terms that depend on the data use center() or scale(), which are frozen at the fit."
    )


def is_plain(name: str) -> bool:
    """Whether a column's name can stand in an expression without backticks. Python would rewrite the µ of a unit."""
    return name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name)


def with_aliases(text: str) -> tuple[str, dict[str, str]]:
    """The text with an identifier for each backticked name, and the names that these stand for."""
    aliases: dict[str, str] = {}

    def alias(match: re.Match[str]) -> str:
        name = match[1]
        if name is None:  # a string, in which a backtick quotes nothing
            return match[0]
        return f" {name if is_plain(name) else aliases.setdefault(name, f'_quoted_{len(aliases)}_')} "

    text = re.sub(r"`([^`]*)`|'[^']*'|\"[^\"]*\"", alias, text)
    return text, {alias: name for name, alias in aliases.items()}


@lru_cache(maxsize=1024)
def _parse(expression: str) -> tuple[ast.expr, tuple[ast.expr, ...]]:
    """The checked syntax tree and all of its nodes. Backticks quote a column's name."""
    text, quoted = with_aliases(expression)
    try:
        nodes = [ast.parse(text.strip(), mode="eval").body]
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"Cannot read the formula term {expression!r}: {error}.") from None
    if sum(isinstance(part, ast.expr) for part in ast.walk(nodes[0])) > _MOST_PARTS:
        raise InputError(f"The formula term {expression!r:.80} has more than {_MOST_PARTS} parts.")
    for node in nodes:
        nodes.extend(_operands(node, expression))
        if isinstance(node, ast.Name):
            node.id = quoted.get(node.id, node.id)
    return nodes[0], tuple(nodes)


def variables(expression: str) -> list[str]:
    """The columns that an expression reads."""
    return list(dict.fromkeys(node.id for node in _parse(expression)[1] if isinstance(node, ast.Name)))


def declared_categories(expression: str) -> set[str]:
    """The columns that an expression wraps in `C()` or `strata()`."""
    calls = [
        node for node in _parse(expression)[1] if isinstance(node, ast.Call) and _function_name(node) in ("C", "strata")
    ]
    return {argument.id for call in calls for argument in call.args[:1] if isinstance(argument, ast.Name)}


def _value(node: ast.expr, data: Mapping[str, Any], memory: Memory, ids: np.ndarray | None) -> Any:
    if isinstance(node, ast.Name):
        return data[node.id]
    if isinstance(node, ast.Constant):
        # Floats overflow at once, where integer powers would run for ever.
        return np.float64(node.value) if isinstance(node.value, int | float) else node.value
    values = [_value(operand, data, memory, ids) for operand in _operands(node, "")]
    match node:
        case ast.UnaryOp(op=op) | ast.BinOp(op=op):
            return _OPERATORS[type(op)](*(np.asarray(value, dtype=float) for value in values))
        case ast.Compare(ops=[comparison]):
            return np.asarray(_OPERATORS[type(comparison)](*_comparable(*values)), dtype=float)
        case ast.Call():
            name, positional = _function_name(node), values[: len(node.args)]
            keywords = {str(k.arg): value for k, value in zip(node.keywords, values[len(node.args) :])}
            if name in PLAIN:
                return PLAIN[name](*positional, **keywords)
            if any(np.ndim(value) > 1 for value in values):
                raise InputError(f"{name}() takes one column")
            if name in ("ns", "bs"):
                keywords["ids"] = ids
            return LEARNING[name](memory.setdefault(_text(node), []), *positional, **keywords)
    return values


def _comparable(left: Any, right: Any) -> tuple[Any, Any]:
    """Refuse `sex == "woman"` where no such category exists, rather than give a column of zeros."""
    if isinstance(right, pd.Categorical) and not isinstance(left, pd.Categorical):
        return _comparable(right, left)[::-1]
    if not isinstance(left, pd.Categorical):
        return left, right
    matches = [level for level in left.categories if folded(level) == folded(right)]
    if not matches:
        raise InputError(f"{right!r} is none of the categories {first_few(left.categories, 12)}")
    return left, matches[0]


def evaluate(expression: str, data: Mapping[str, Any], memory: Memory, ids: np.ndarray | None = None) -> Any:
    """An expression's value for each row: a `Categorical`, or finite floats of shape (rows, columns)."""
    names = variables(expression)
    if not names:
        raise InputError(f"The formula term {expression!r} uses no column.")
    try:
        with np.errstate(all="ignore"):
            result = _value(_parse(expression)[0], data, memory, ids)
        if isinstance(result, pd.Categorical):
            bad, fault = result.isna(), "meets a category that the model does not know"
        else:
            result = np.asarray(result, dtype=float)
            result = result[:, None] if result.ndim == 1 else result
            bad, fault = ~np.isfinite(result).all(axis=1), "has no finite value"
    except (TypeError, ValueError, AttributeError, OverflowError, IndexError) as error:
        raise InputError(f"Cannot compute the formula term {expression!r}: {error}.") from None
    if bad.any():
        values = "; ".join(f"{name} = {first_few(np.asarray(data[name])[bad])}" for name in names)
        whose = "" if ids is None else f" (patients {first_few(ids[bad])})"
        raise InputError(f"The formula term {expression!r} {fault} at {values}{whose}.")
    return result
