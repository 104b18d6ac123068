"""Migrations of the landmark models."""

from typing import Any

import numpy as np

from dynrisk.io.migrations.joint import association
from dynrisk.io.migrations.saved import Saved
from dynrisk.io.privacy import rounded_up


def _cell(fields: dict[str, Any]) -> None:
    fields["supported"] = np.ones((1, len(fields["flags"])), dtype=bool)


def _cox_cell(fields: dict[str, Any]) -> None:
    _cell(fields)
    steps = {name: fields.pop(name) for name in ("jumps", "variances", "means", "runs", "jump_draws")}
    fields["baselines"] = (Saved("Breslow", steps),)


def _fit(fields: dict[str, Any]) -> None:
    # Follow-up was one patient's exact time. It goes up to three digits.
    longest, inputs = fields["follow_up"], fields["inputs"].fields
    fields["follow_up"] = rounded_up(np.array([longest]), 10 ** (np.floor(np.log10(longest)) - 2))
    for part in fields["parts"]:
        if (features := part.fields["features"]) is not None:
            _features(features.fields, inputs["layout"].fields["time"], inputs["markers"][0].fields["name"])


def _features(fields: dict[str, Any], time: str, marker: str) -> None:
    kinds = fields["terms"]
    fields.update(time=time, strata=Saved("Strata", {}), terms=tuple((kind, marker) for kind in kinds))
    if fields["mixed"] is not None:
        fields["mixed"].fields["trajectory"].fields["paths"][0].fields["name"] = marker
        fields["associations"] = (association(kinds),)


TO_3 = {"CoxCell": _cox_cell, "PseudoValueCell": _cell, "LandmarkFit": _fit}
