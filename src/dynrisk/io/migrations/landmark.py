"""Migrations of the landmark models."""

from typing import Any

import numpy as np

from dynrisk.io.migrations.saved import Saved
from dynrisk.io.privacy import rounded_up


def _cell(fields: dict[str, Any]) -> None:
    fields["supported"] = np.ones((1, len(fields["flags"])), dtype=bool)


def _cox_cell(fields: dict[str, Any]) -> None:
    _cell(fields)
    steps = {name: fields.pop(name) for name in ("jumps", "variances", "means", "runs", "jump_draws")}
    fields["baselines"] = (Saved("Breslow", steps),)


def _fit(fields: dict[str, Any]) -> None:
    """Follow-up was one patient's exact time. It goes up to three digits."""
    longest = fields["follow_up"]
    fields["follow_up"] = rounded_up(np.array([longest]), 10 ** (np.floor(np.log10(longest)) - 2))


TO_3 = {"CoxCell": _cox_cell, "PseudoValueCell": _cell, "LandmarkFit": _fit}
