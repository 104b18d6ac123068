"""From a formula's text to its terms."""

import math
import re
from functools import lru_cache
from typing import Any

from dynrisk.errors import InputError
from dynrisk.formulas.expressions import is_plain, variables, with_aliases
from dynrisk.io.columns import is_among

MOST_CHARACTERS = 2000
MOST_COLUMNS = 200
_MOST_PRODUCTS = 20_000  # of terms, before repeats are dropped: formulaic takes under a second for these

Term = tuple[str, ...]
"""The expressions that a term multiplies; none for the intercept."""

_GROUPED = (  # as nlme and as lme4 write it
    re.compile(r"\s*~?(?P<terms>[^|]*)\|\s*(?P<group>[\w.]+)\s*"),
    re.compile(r"\s*~?\s*\((?P<terms>[^|]*)\|\s*(?P<group>[\w.]+)\s*\)\s*"),
)


def right_side(formula: str) -> tuple[Term, ...]:
    """The terms of a formula such as `~ age * sex`."""
    left, right = _parse(_text(formula))
    if left is not None:
        raise InputError(f"The formula {formula!r} must have nothing before its ~.")
    return right


def both_sides(formula: str) -> tuple[str, tuple[Term, ...]]:
    """The marker and the terms of a formula such as `log(bili) ~ year`."""
    left, right = _parse(_text(formula))
    if left is None or len(left) != 1 or len(left[0]) != 1:
        raise InputError(f"The formula {formula!r} needs one marker before its ~, as in 'log(bili) ~ year'.")
    return left[0][0], right


def hazard_terms(formula: str) -> tuple[tuple[Term, ...], Term]:
    """The covariates' terms of a formula such as `~ age + strata(centre)`, and its strata's factors."""

    def one_each(call: re.Match[str]) -> str:
        return ":".join(f"strata({name})" for name in re.findall(r"`[^`]*`|\w+", call[1]))

    several = r"\bstrata\(((?:\s*(?:`[^`]*`|\w+)\s*,)+\s*(?:`[^`]*`|\w+)\s*)\)"
    terms = [term for term in right_side(re.sub(several, one_each, _text(formula))) if term]
    strata = [term for term in terms if all(factor.startswith("strata(") for factor in term)]
    return tuple(t for t in terms if t not in strata), tuple(dict.fromkeys(f for term in strata for f in term))


def random_terms(formula: str, id: str | None = None) -> tuple[Term, ...]:
    """The terms of `~ time`, `~ time | id` or `~ (time | id)`. Given the patients' `id` column, no other may group."""
    text, quoted = with_aliases(_text(formula))
    if not _has_bar(text):
        return right_side(formula)
    grouped = _GROUPED[0].fullmatch(text) or _GROUPED[1].fullmatch(text)
    if grouped is None:
        raise InputError(
            f"Cannot read the random effects {formula!r}. They have one level, the patient, as in '~ time | id'. "
            "For independent effects, which lme4 writes with ||, set covariance='diagonal'."
        )
    group = quoted.get(grouped["group"], grouped["group"])
    if id is not None and not is_among(group, [id]):
        raise InputError(
            f"The random effects {formula!r} are grouped by {group!r}, but they can only be grouped by patient, "
            f"which is the column {id!r}."
        )
    return right_side("~" + _restored(grouped["terms"], quoted))


def _text(formula: object) -> str:
    if not isinstance(formula, str) or len(formula) > MOST_CHARACTERS:
        raise InputError(f"A formula is text of at most {MOST_CHARACTERS} characters, not {formula!r:.80}.")
    return formula


def _has_bar(text: str) -> bool:
    return "|" in re.sub(r"'[^']*'|\"[^\"]*\"", "", text)


def _restored(text: str, quoted: dict[str, str]) -> str:
    """Undoes `with_aliases`."""
    return re.sub(r"\w+", lambda word: f"`{quoted[word[0]]}`" if word[0] in quoted else word[0], text)


@lru_cache(maxsize=256)
def _parse(formula: str) -> tuple[tuple[Term, ...] | None, tuple[Term, ...]]:
    from formulaic import Formula
    from formulaic.parser import DefaultFormulaParser

    # formulaic garbles a term in which one backticked name is part of another, so it is shown none.
    text, quoted = with_aliases(formula)
    if _has_bar(text):
        raise InputError(f"The formula {formula!r} cannot hold a |. Give random effects apart, as random='~ time'.")

    def terms(side: Any) -> tuple[Term, ...]:
        return tuple(tuple(expression(f) for f in term.factors if f.expr != "1") for term in side)

    def expression(factor: Any) -> str:
        if factor.eval_method.value == "lookup" and not is_plain(factor.expr):
            return f"`{factor.expr}`"
        return _restored(factor.expr, quoted)

    try:
        _count_products(DefaultFormulaParser().get_ast(text))
        parsed: Any = Formula(text)
        sides = (terms(parsed.lhs), terms(parsed.rhs)) if hasattr(parsed, "lhs") else (None, terms(parsed))
    except Exception as error:  # on text that is no formula, the parser raises many kinds beside its own
        reason = _restored(str(error).partition("\n")[0], quoted)
        raise InputError(f"Cannot read the formula {formula!r}: {reason}") from None
    for term in (*(sides[0] or ()), *sides[1]):
        for factor in term:
            variables(factor)
    return sides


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
