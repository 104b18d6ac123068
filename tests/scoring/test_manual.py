"""The worked example of docs/validation.md runs, and gives the table printed there."""

import re
from pathlib import Path

import numpy as np
import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "validation.md").read_text()


@pytest.mark.filterwarnings("ignore:.*albumin:dynrisk.DataWarning")  # the page says so
def test_the_worked_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(block, names)
    result, columns = names["result"], ["estimate", "lower", "upper"]
    for model in names["models"]:
        printed = re.findall(r"\d\.\d\d", re.search(rf"^\| {model} \|.*", PAGE, re.MULTILINE)[0])
        metrics = result.metrics.query("model == @model and cause == 'death'").set_index("metric")
        benefit = result.net_benefit.query("model == @model and cause == 'death' and threshold == 0.2")
        found = [
            metrics.loc[["auc", "ipa", "calibration_slope", "ici"], columns],
            benefit[["net_benefit", *columns[1:]]],
        ]
        np.testing.assert_allclose(
            np.vstack(found).ravel(), np.array(printed, dtype=float), atol=0.01
        )  # the last digit
    assert names["external"].metrics.query("cause == 'death' and metric == 'auc'").estimate.item() > 0.75
    assert {path.name for path in tmp_path.iterdir()} == {"calibration.pdf", "decision_curve.pdf"}
