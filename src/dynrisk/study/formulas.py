"""A model's formulas as readers see them: by the labels of their terms, or `verbatim` for those who typed them."""

from collections.abc import Mapping
from typing import Any

from dynrisk.formulas.terms import both_sides, random_terms
from dynrisk.plots.style import label
from dynrisk.study.present import listed

_FEATURES = {
    "value": "current value",
    "slope": "current slope",
    "area": "area so far",
    "mean": "mean so far",
    "change": "recent change",
}
_FAMILIES = {"student": "Student errors", "negative_binomial": "negative binomial"}


def _in_words(formula: str | Mapping[str, str], verbatim: bool) -> str:
    if isinstance(formula, Mapping):
        return "; ".join(f"for {label(cause)}, {_in_words(each, verbatim)}" for cause, each in formula.items())
    if verbatim:
        return formula
    outcome, terms = both_sides(formula) if formula.partition("~")[0].strip() and "~" in formula else ("", None)
    labels = [label(":".join(term), unit=False) for term in terms or random_terms(formula) if term]
    named = " + ".join(text.replace(", spline", " (spline)") for text in labels) or "a constant"
    return f"{label(outcome, unit=False)} on {named}" if outcome else named


def markers_in_words(markers: Any, verbatim: bool) -> str:
    """One marker of the configuration or a list of them, each a formula or the options of a `Marker`."""
    if isinstance(markers, list):
        return "; ".join(markers_in_words(marker, verbatim) for marker in markers)
    if isinstance(markers, str):
        return _in_words(markers, verbatim)
    options = [_FAMILIES.get(markers["family"], markers["family"])] if "family" in markers else []
    if "random" in markers:
        options.append(f"random effects: {_in_words(markers['random'], verbatim)}")
    return _in_words(markers["formula"], verbatim) + (f" ({'; '.join(options)})" if options else "")


def association_in_words(association: Any) -> str:
    """What of the markers' paths drives the hazard."""
    if isinstance(association, Mapping):
        return "; ".join(f"for {label(cause)}, {association_in_words(each)}" for cause, each in association.items())
    if isinstance(association, str):
        return association_in_words([association]) if association in _FEATURES else association.lstrip("~ ")
    return f"the marker's {listed(_FEATURES[feature] for feature in association)}"


def model_terms(formulas: Mapping[str, Any], verbatim: bool) -> dict[str, str]:
    """Definitions of a joint model's parts, for the head of a chapter."""
    terms = {"Marker model": markers_in_words(formulas["marker"], verbatim)} if "marker" in formulas else {}
    terms["Random effects"] = _in_words(formulas["random"], verbatim)
    return terms | {"Covariates of the hazard": _in_words(formulas["hazard"], verbatim)}


def model_in_words(formulas: Mapping[str, Any], verbatim: bool) -> str:
    """The same with the `association`, as sentences."""
    parts = " ".join(f"{part}: {text}." for part, text in model_terms(formulas, verbatim).items())
    return f"{parts} The hazard depends on {association_in_words(formulas['association'])}."
