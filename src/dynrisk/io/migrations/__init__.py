"""From each released format of saved files to the next. Steps work on plain data, so classes are free to change."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from dynrisk.io.migrations import cohort, joint, landmark
from dynrisk.io.migrations.saved import Saved, transformed

Steps = Mapping[str, Callable[[dict[str, Any]], None]]
"""By class, a function that brings its fields up to date in place. Those of the objects inside it already are."""

_TO_VERSION: dict[int, Steps] = {2: joint.TO_2, 3: cohort.TO_3 | joint.TO_3 | landmark.TO_3}


def _step(steps: Steps, saved: Saved) -> Saved:
    if saved.kind in steps:
        steps[saved.kind](saved.fields)
    return saved


def migrated(model: Any, version: int) -> Any:
    """What a file of an earlier `version` holds, as the current format would hold it."""
    for later, steps in _TO_VERSION.items():
        if version < later:
            model = transformed(model, partial(_step, steps))
    return model
