"""docs/schedules.md, block by block."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "schedules.md").read_text()


def test_the_example_prints_what_the_page_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(block, names)
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print\(.*  # (.*)$", PAGE, re.MULTILINE)
    loss = names["visit"].candidates.set_index("wait").expected_loss
    assert loss[[0.5, 1, 2]].tolist() == pytest.approx([0.22, 0.23, 0.26], abs=0.01)
    assert names["policy"].next_visit(names["patient"].assign(bili=1.2, albumin=3.7), 3).wait == 2
    assert {path.name for path in tmp_path.glob("*.png")} == {"schedule.png", "tests.png"}
