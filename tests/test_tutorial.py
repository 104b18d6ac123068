"""docs/tutorial.md, block by block."""

import re
import shlex
from pathlib import Path

import pytest

from dynrisk.cli import main

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text()


@pytest.mark.filterwarnings("ignore:Pareto k is above")  # the page says so
def test_tutorial_runs_from_files_to_a_plan(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(block, names)
    assert (len(names["cohort"]), len(names["cohort"].visits)) == (312, 1945)
    assert names["scores"].metrics.query("metric == 'auc'").estimate.min() > 0.8
    assert 6 < names["plan"].times[0] < names["plan"].times[1] <= 8
    assert {path.name for path in tmp_path.glob("*.png")} == set(re.findall(r'savefig\("(.*?)"', PAGE))

    capsys.readouterr()
    for command in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)[0].splitlines():
        assert main(shlex.split(command)[1:]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"002 +death .* 1986-01-11 +1987-01-11", printed)
    assert re.search(r"Visit at 198[67]-\d\d-\d\d", printed)
    assert (tmp_path / "plan.pdf").read_bytes().startswith(b"%PDF")
