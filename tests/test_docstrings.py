"""Every public name is in docs/api.md, and has a docstring with its parameters, its result and an example."""

import inspect
import re
from pathlib import Path

import pytest

import dynrisk as dr

API = (Path(__file__).parents[1] / "docs" / "api.md").read_text()

# What the library's packages call on each other. Any other method without a leading underscore is for users.
INTERNAL = {
    *("cause_among", "terms", "structure_for", "structure_on", "first_stage", "second_stage"),
    *("risks", "unchecked_risks", "marker_values", "member_weights", "read_one", "within_follow_up", "combine"),
    *("thetas", "uncertain_thetas", "parameter_index", "warn_unless_converged"),
    *("flags", "regressions", "summarised", "losses_at", "typical_waits", "with_equal_visits"),
}


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith("dynrisk.")


def exported():
    """By the name that a user types."""
    found = {f"dr.{name}": getattr(dr, name) for name in dr.__all__}
    plots, policies = found.pop("dr.plots"), found.pop("dr.policies")
    found |= {f"dr.plots.{name}": getattr(plots, name) for name in plots.__all__}
    for name, thing in vars(policies).items():
        if inspect.getmodule(thing) is policies and not name.startswith("_"):
            found[f"dr.policies.{name}"] = thing
    return found


def with_methods(things):
    """Those things, and the methods of each class among them or among what any of them returns."""
    found, waiting, seen = dict(things), list(things.values()), set()
    while waiting:
        if (thing := waiting.pop()) in seen:
            continue
        seen.add(thing)
        if inspect.isclass(thing):
            for name, method in inspect.getmembers(thing, inspect.isroutine):
                if is_ours(method) and not name.startswith("_") and name not in INTERNAL:
                    found[method.__qualname__] = method
                    waiting.append(method)
        elif inspect.isclass(returned := inspect.signature(thing).return_annotation) and is_ours(returned):
            waiting.append(returned)
    return found


PUBLIC = with_methods(exported())


def section(docstring, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", docstring, re.MULTILINE | re.DOTALL)
    return found[1] if found else ""


def test_the_methods_of_results_are_found():
    assert {"Fit.summary", "Predictor.save", "LandmarkFit.cells", "OptimalSchedule.next_visit"} <= set(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_parameters_a_result_and_an_example(name):
    thing = PUBLIC[name]
    docstring = inspect.getdoc(thing) or ""
    assert ">>> " in section(docstring, "Examples")
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return
    signature = inspect.signature(thing)
    named = {p.name for p in signature.parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    headings = " ".join(re.findall(r"^\S.*", section(docstring, "Parameters"), re.MULTILINE))
    assert named - {"self"} <= set(re.findall(r"\w+", headings))
    if not inspect.isclass(thing) and signature.return_annotation is not None:
        assert section(docstring, "Returns").strip()


def test_the_api_page_lists_every_public_name():
    typed = [name if name.startswith("dr.") else "." + name.split(".")[-1] for name in PUBLIC]
    assert [name for name in typed if not re.search(rf"{re.escape(name)}\b", API)] == []
