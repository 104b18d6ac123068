"""Markers as a user states them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

from dynrisk.cohort.inputs import Reading
from dynrisk.errors import InputError, first_few
from dynrisk.formulas.terms import Term, both_sides, random_terms
from dynrisk.io.columns import label
from dynrisk.markers.families import FAMILIES

MOST_MARKERS = 20


@dataclass(frozen=True)
class Marker:
    """One marker of a model, where a formula alone does not say enough.

    Parameters
    ----------
    formula
        The marker and its fixed effects, such as `"hepato ~ year"`.
    random
        Its random effects. By default they are the model's.
    family
        "gaussian", "student" (4 degrees of freedom), "binomial" (logit link), "ordinal" (proportional odds),
        "poisson" or "negative_binomial" (log link).
    name
        What association formulas and tables call it. By default, the column on the formula's left side.
    levels
        The values of a binomial or ordinal marker, lowest first, where their order is not evident.

    Examples
    --------
    >>> Marker("hepato ~ year", random="~ 1", family="binomial").reading.name
    'hepato'
    """

    formula: str
    random: str | None = None
    _: KW_ONLY
    family: str = "gaussian"
    name: str | None = None
    levels: Sequence[object] | None = None

    def __post_init__(self) -> None:
        if self.family not in tuple(FAMILIES):
            raise InputError(f"family is one of {', '.join(FAMILIES)}; not {self.family!r}.")
        if self.name is not None and not (isinstance(self.name, str) and self.name and "`" not in self.name):
            raise InputError(f"A marker's name is text with no backtick, not {self.name!r}.")
        if self.levels is not None:
            if self.family not in ("binomial", "ordinal") or not isinstance(self.levels, list | tuple | range):
                raise InputError("levels lists the values of a binomial or ordinal marker, lowest first.")
            object.__setattr__(self, "levels", tuple(map(label, self.levels)))
        self.terms()

    @property
    def reading(self) -> Reading:
        """How its values are read."""
        found = Reading.of(both_sides(self.formula)[0], self.name, self.family)
        return replace(found, levels=tuple(map(str, self.levels or ())))

    def terms(self) -> list[Term]:
        """Those of both formulas. Parsing them refuses a formula that cannot be read."""
        return [*both_sides(self.formula)[1], *random_terms(self.random or "~ 1")]


Stated = str | Marker | Sequence[str | Marker]
"""A model's `marker` argument."""


def markers_of(stated: Stated, random: str) -> list[Marker]:
    """Each marker with its random effects. One marker is a list of one."""
    given = list(stated) if isinstance(stated, list | tuple) else [stated]
    if not 1 <= len(given) <= MOST_MARKERS:
        raise InputError(f"A model has from 1 to {MOST_MARKERS} markers, not {len(given)}.")
    markers = [each if isinstance(each, Marker) else Marker(each) for each in given]  # type: ignore[arg-type]
    names = [marker.reading.name for marker in markers]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Several markers are named {first_few(twice)}. Tell them apart with Marker(..., name=).")
    return [replace(marker, random=marker.random or random) for marker in markers]
