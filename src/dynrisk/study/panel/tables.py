"""The panel stage's tables."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dynrisk.study.files import Summaries
from dynrisk.study.formulas import markers_in_words, model_terms
from dynrisk.study.present import Table, listed, number
from dynrisk.study.validation.tables import clear_cells, folds_table, side_by_side


def make(data: Summaries, formulas: Mapping[str, Any], models: Mapping[str, Any], own: bool) -> dict[str, Table]:
    """Every table, by its name in the catalogue. `models` maps names to markers."""
    metrics, differences = data["metrics"], data["differences"]
    shared = model_terms({key: formulas[key] for key in ("random", "hazard")}, own)
    terms = {name: markers_in_words(markers, own) for name, markers in models.items()} | shared
    windows = len(metrics.groupby(["landmark", "horizon"]))
    return {
        "ranking": _ranking(metrics, differences, windows)._replace(terms=terms),
        "scores": Table(
            metrics,
            f"{len(models)} models were scored in {windows} windows.",
            side_by_side(metrics, ["auc", "brier", "ipa", "calibration_slope"]),
        ),
        "differences": Table(
            differences,
            "A higher AUC and a lower Brier score are better.",
            side_by_side(differences, ["auc", "brier"], more_decimals=1),
        ),
        "folds": folds_table(data["folds"]),
    }


def _ranking(metrics: pd.DataFrame, differences: pd.DataFrame, windows: int) -> Table:
    means = metrics.groupby(["model", "metric"], sort=False).estimate.agg(lambda scores: scores.mean(skipna=False))
    table = means.unstack(sort=False)[["auc", "brier", "ipa"]].join(clear_cells(differences))
    auc = differences[differences.metric == "auc"]
    table["higher_auc"], reference = (auc.lower > 0).groupby(auc.model).sum(), table.index[0]
    shown = pd.DataFrame(
        {
            "AUC": table.auc.map(lambda value: number(value, 3)),
            "Brier score": table.brier.map(lambda value: number(value, 4)),
            "IPA": table.ipa.map("{:.1%}".format, na_action="ignore"),
            f"clearly better, of {windows} windows": table.better,
            "clearly worse": table.worse,
            "clearly higher AUC": table.higher_auc,
        }
    )
    if table.ipa.iloc[1:].isna().all() or pd.isna(table.ipa[reference]):
        return Table(table.reset_index(), "The models could not be scored in every window.", shown.reset_index())
    best, clear = table.ipa.iloc[1:].idxmax(), table.index[table.better > table.worse]
    finding = (
        f"“{reference}” removes {table.ipa[reference]:.0%} of the prediction error of having no model, and the best "
        f"other, “{best}”, {table.ipa[best]:.0%}. "
    )
    if len(clear):
        finding += f"Clearly better in some of the {windows} windows: {listed(f'“{name}”' for name in clear)}."
    else:
        finding += "In no single window is a fall in error beyond chance."
    return Table(table.reset_index(), finding, shown.reset_index(), headline=finding)
