"""Migrations of the mixed and joint models."""

from typing import Any

from dynrisk.io.migrations.saved import Saved

_KINDS = ("value", "slope", "area")


def association(kinds: tuple[str, ...], factor: str | None = None, memory: dict | None = None) -> Saved:
    """Format 2's list of terms of its one marker, each times any `factor`."""
    kinds = tuple(kind for kind in _KINDS if kind in kinds)
    of_time = () if factor is None else ((factor, 0),)
    design = {"names": kinds, "of_time": (of_time,) * len(kinds), "of_covariates": ((),) * len(kinds)}
    features = tuple(Saved("Feature", {"kind": kind, "marker": 0}) for kind in kinds)
    return Saved("Association", {"design": Saved("Design", design | {"memory": memory or {}}), "features": features})


def _posterior(fields: dict[str, Any]) -> None:
    fields["quadrature_error"] = 0.0


def _trajectory(fields: dict[str, Any]) -> None:
    path = {"name": "marker", "family_name": "gaussian", "levels": (), "varying": (), **fields}
    fields.clear()
    fields["paths"] = (Saved("Path", path),)


def _structure(fields: dict[str, Any]) -> None:
    path = fields["trajectory"].fields["paths"][0].fields
    path["name"] = fields["inputs"].fields["markers"][0].fields["name"]
    factor = fields.pop("factor"), fields.pop("factor_memory")
    pairs = zip(fields["hazards"], fields.pop("associations"), strict=True)
    fields["hazards"] = tuple(
        Saved("Hazard", {"covariates": d, "association": association(k, *factor)}) for d, k in pairs
    )
    fields["baseline"] = Saved("Baseline", {"knots": fields.pop("knots"), "start": 0.0, "end": path["span"]})
    fields["strata"] = Saved("Strata", {})


def _fit(fields: dict[str, Any]) -> None:
    fields["n_parameters"] = float(len(fields["theta"]))


TO_2 = {"Posterior": _posterior}
TO_3 = {"Trajectory": _trajectory, "Structure": _structure, "Fit": _fit}
