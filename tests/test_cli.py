"""The command line, as a user meets it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from joint import examples

import dynrisk as dr
from dynrisk.cli import main
from dynrisk.io.text import read_csv

PREDICT = ["predict", "m.dynrisk", "p.csv", "--landmark", "2", "--horizon", "1", "3"]
PLAN = ["plan", "m.dynrisk", "p.csv", "--landmark", "2", "--min-survival", "0.8", "--max-wait", "1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, small_fit):
    monkeypatch.chdir(tmp_path)
    small_fit.save("m.dynrisk")
    examples.patients().to_csv("p.csv", index=False)
    return tmp_path


def test_predict_gives_the_librarys_risks(small_fit, capsys):
    assert main([*PREDICT, "--output", "out.csv"]) == 0
    expected = small_fit.predict(examples.patients(), 2, [1, 3])
    # The file has eight digits.
    np.testing.assert_allclose(
        read_csv("out.csv")[["risk", "lower", "upper"]], expected[["risk", "lower", "upper"]], 1e-7
    )
    assert f"{expected.risk[0]:.4g}" in capsys.readouterr().out


@pytest.mark.parametrize("extra", [[], ["--n-visits", "auto", "--visit-cost", "0.01"]])
def test_plan_prints_the_librarys_plan_and_draws_it(small_fit, folder, capsys, extra):
    assert main([*PLAN, "--id", "1", "--plot", "plan.png", *extra]) == 0
    options = {"n_visits": "auto", "visit_cost": 0.01} if extra else {}
    assert (
        str(dr.plan_visits(small_fit, examples.patient(), 2, min_survival=0.8, max_wait=1, **options))
        in capsys.readouterr().out
    )
    assert (folder / "plan.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["predict", "absent.dynrisk", *PREDICT[2:]], "absent.dynrisk"),
        (["predict", "p.csv", *PREDICT[2:]], "not a dynrisk model"),
        ([*PREDICT[:2], "absent.csv", *PREDICT[3:]], "absent.csv"),
        ([*PREDICT, "--landmark", "2024-01-31"], "not fitted on dates"),
        ([*PREDICT, "--horizon", "-1"], "--horizon must"),
        ([*PREDICT, "--interval", "95"], "--interval is a level"),
        ([*PREDICT, "--given", "x=1"], "--given names 'x'"),
        ([*PREDICT, "--output", "p.csv"], "not be an input"),
        ([*PREDICT, "--output", "nowhere/out.csv"], "nowhere"),
        ([*PREDICT, "--id", "99"], "no patient 99"),
        ([*PREDICT, "--plot", "all.png", "--output", "out.csv"], "one patient"),
        (PLAN, "Choose with --id"),
        ([*PLAN, "--id", "1", "--min-survival", "80"], "--min-survival is a probability"),
        ([*PLAN, "--id", "1", "--n-visits", "auto"], "--n-visits auto needs --visit-cost"),
        ([*PLAN, "--id", "1", "--markers", "z"], "'z' is none of the model's markers"),
        (["init", "."], "not an empty folder"),
    ],
)
def test_an_error_is_one_line_and_damages_nothing(folder, capsys, arguments, cause):
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert main(arguments) == 1
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_a_value_that_is_no_number_gets_no_advice_about_python(capsys):
    examples.patient().assign(y="haemolysed").to_csv("p.csv", index=False)
    assert main(PREDICT) == 1
    assert capsys.readouterr().err.endswith("has 'haemolysed' (patients 1). Replace such values.\n")


@pytest.mark.parametrize("id", ["=cmd()|x", "$\\frac{$", "\x1b[2Jx", "@SUM(1)"])
def test_hostile_ids_stay_text(folder, capsys, id):
    examples.patient(id=id).to_csv("p.csv", index=False)
    assert main([*PREDICT, "--output", "out.csv", "--plot", "one.svg"]) == 0
    assert "\x1b" not in capsys.readouterr().out
    assert pd.read_csv("out.csv").id[0][0] not in "=+-@"
    assert set(read_csv("out.csv").id) == {id}


def test_help_imports_no_heavy_library():
    script = "import sys, dynrisk.cli; print(sorted({'numpy', 'pandas', 'numba'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
