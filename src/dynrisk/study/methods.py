"""The one name, and the definition, of each method that the stages compare."""

from collections.abc import Iterable

_METHODS = {
    "joint": ("Joint", "a joint model, fitted by maximum likelihood."),
    "joint_marginal": ("Joint", "a joint model whose risk is averaged over the subject's unknown random effects."),
    "joint_conditional": ("Conditional joint", "the same model, at the subject's most likely random effects."),
    "joint_flexible": ("Flexible joint", "a joint model with a spline marker, and associations that change with time."),
    "joint_simple": ("Simple joint", "a joint model with the landmark models' formulas."),
    "joint_average": ("Averaged joint", "the average of Bayesian joint models, weighted by their probabilities."),
    "naive": ("Naive landmark", "a Cox model on the last value of the marker."),
    "two_stage": ("Two-stage landmark", "a Cox model on the marker as a mixed model estimates it at the landmark."),
    "pseudo_value": ("Pseudo-value landmark", "a direct regression of the risk on those same estimates."),
    "stack": (
        "Stack",
        "a weighted mean of the joint, naive and two-stage models' risks, with weights from cross-validation.",
    ),
}
NAMES = {key: name for key, (name, _) in _METHODS.items()}


def definitions(methods: Iterable[str]) -> dict[str, str]:
    """By the methods' names."""
    return dict(_METHODS[key] for key in methods)
