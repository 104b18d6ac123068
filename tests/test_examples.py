"""The manual's worked examples give the output that is printed below each block."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
NUMBER = r"-?\d+(?:\.\d+)?"


def blocks(page, language):
    """Each block of code, with the output that follows it."""
    text = (DOCS / page).read_text()
    found = re.findall(rf"```{language}\n(.*?)```\n\n```text\n(.*?)```", text, re.DOTALL)
    assert len(found) == text.count(f"```{language}\n") > 0
    return found


def assert_same_output(output, printed):
    """The same words and counts. A decimal may round the other way on another machine."""
    assert re.sub(NUMBER, "#", output).split() == re.sub(NUMBER, "#", printed).split()
    for found, expected in zip(re.findall(NUMBER, output), re.findall(NUMBER, printed)):
        decimals = len(expected.partition(".")[2])
        assert float(found) == pytest.approx(float(expected), abs=1.01 * 10**-decimals if decimals else 0)


@pytest.mark.filterwarnings("ignore:.*(over 10 SDs|duplicate rows):dynrisk.DataWarning")  # the pages say so
@pytest.mark.parametrize("page", ["example-markers.md", "example-registry.md"])
def test_a_worked_example(page, capsys):
    names = {}
    for code, printed in blocks(page, "python"):
        exec(code, names)
        assert_same_output(capsys.readouterr().out, printed)


def test_calling_from_r(tmp_path):
    has_packages = ["Rscript", "-e", "library(reticulate); library(survival)"]
    if shutil.which("Rscript") is None or subprocess.run(has_packages, capture_output=True).returncode:
        pytest.skip("R with reticulate and survival is not installed.")
    ((code, printed),) = blocks("from-r.md", "r")
    (script := tmp_path / "example.R").write_text(code)
    environment = os.environ | {"RETICULATE_PYTHON": sys.executable}
    run = subprocess.run(["Rscript", script], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert_same_output(run.stdout, printed)
