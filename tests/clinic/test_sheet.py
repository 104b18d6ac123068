"""`dynrisk clinic`: its numbers against the library's, and lists as clinics really have them."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

import dynrisk as dr
from dynrisk.cli import main
from dynrisk.io.text import read_csv

TODAY = "2025-03-14"
FILES = ["clinic", "liver.dynrisk", "results.csv", "--subjects", "patients.csv", "--today", TODAY]
CLINIC = [*FILES, "--horizon", "1", "--min-survival", "0.9", "--max-wait", "1"]
RISKS = ["death risk (%)", "death lower (%)", "death upper (%)"]


def sheet(arguments=CLINIC):
    assert main([*arguments, "--output", "sheet.csv"]) == 0
    return read_csv("sheet.csv").fillna({"notes": ""}).set_index("id")


def as_text(table):
    return table.astype(str).reset_index(drop=True)


def test_the_numbers_are_the_librarys(folder, demo, liver):
    found = sheet()
    assert sorted(map(int, found.index)) == sorted(demo.patients.id)
    assert found["see by"].is_monotonic_increasing
    assert found[found["see by"] == found["see by"].max()][RISKS[0]].is_monotonic_decreasing
    for id, line in found.iloc[::4].iterrows():
        # Dates become years here by hand, and each patient is taken alone.
        rows = demo.results.merge(demo.patients).query(f"id == {id}")
        start, now = rows.included.iloc[0], pd.Timestamp(TODAY) + pd.Timedelta(days=1, seconds=-1)
        years = pd.Timedelta(days=365.25)
        own = rows.assign(time=(rows.date - start) / years).drop(columns=["date", "included"])
        today, before = liver.predict(own, (now - start) / years, 1), liver.predict(own, own.time.iloc[-2], 1)
        np.testing.assert_allclose(line[RISKS].astype(float), 100 * today[["risk", "lower", "upper"]].iloc[0], 1e-4)
        assert line["death change (points)"] == pytest.approx(100 * (today.risk[0] - before.risk[0]), abs=1e-3)
        assert line["previous visit"] == f"{rows.date.iloc[-2]:%F}"
        assert (line["last bilirubin"], line["last bilirubin at"]) == (own.bilirubin.iloc[-1], f"{rows.date.max():%F}")
        plan = dr.plan_visits(liver, own, (now - start) / years, min_survival=0.9, max_wait=1)
        wait = pd.Timedelta(days=0 if plan.see_now else int((plan.window_end - plan.landmark) * 365.25))
        assert line["see by"] == f"{now + wait:%F}"


def test_a_fault_costs_one_patient_and_nobody_vanishes(folder, demo):
    clean = sheet()
    results, patients = as_text(demo.results), as_text(demo.patients)
    ids, first = list(patients.id), results.drop_duplicates("id").reset_index().set_index("id")["index"]
    results.loc[first[ids[0]], "bilirubin"] = "haemolysed"
    results.loc[first[ids[1]], "bilirubin"] = "0"
    results.loc[first[ids[2]], "date"] = "2023-02-30"
    results.loc[first[ids[3]], "date"] = ""
    patients.loc[4, "age"], patients.loc[5, "sex"], patients.loc[6, "included"] = "", "unknown", "2026-01-01"
    patients.loc[7, "included"], patients.loc[8, "id"] = "soon", f"00{ids[8]}"
    patients = pd.concat(
        [patients, patients.loc[[9]].assign(age="99"), patients.loc[[11]], patients.loc[[0]].assign(id="")]
    )
    patients["died"] = np.where(patients.id == ids[10], "2025-03-13", "")
    causes = ["haemolysed", "bilirubin = 0", "2023-02-30", "missing", "'age'", "unknown", "inclu", "soon"]
    causes = dict(zip(ids, causes)) | {f"00{ids[8]}": f"'{ids[8]}'", ids[9]: "more than once", ids[10]: "2025-03-13"}
    strangers = pd.DataFrame({"id": ["", "5000"], "date": "2020-01-01", "bilirubin": "lost"})
    pd.concat([results, strangers]).to_csv("results.csv", index=False)
    patients.to_csv("patients.csv", index=False)

    found = sheet()
    assert len(found) == len(clean) + 1
    assert found.iloc[-12:][[*RISKS, "see by"]].isna().all(axis=None)
    for id, cause in causes.items():
        assert cause in found.notes[id]
    assert not found.notes.str.contains(r"\w=|Cohort|landmark").any()
    columns = clean.columns.drop("about")
    pd.testing.assert_frame_equal(found[columns].iloc[:-12], clean[columns].drop(ids[:11]))
    assert "1 row of results.csv with no patient id" in found.about.iloc[0]
    assert "results of 2 patients not in patients.csv" in found.about.iloc[0]


def test_notes_say_what_a_risk_rests_on(folder, demo):
    pd.DataFrame({"id": list("abcde"), "age": 50, "sex": "f", "included": ["2020-01-01"] * 4 + ["1990-01-01"]}).to_csv(
        "patients.csv", index=False
    )
    rows = [("b", "2020-01-01", "2"), ("c", TODAY, "3000"), ("d", TODAY, "1"), ("d", "2052-03-14", "9")]
    pd.DataFrame(rows, columns=demo.results.columns).to_csv("results.csv", index=False)
    found = sheet()
    expected = {"a": "No result", "b": "Overdue", "c": "another unit", "d": "after today", "e": "follow-up"}
    assert {id: words in found.notes[id] for id, words in expected.items()} == dict.fromkeys(expected, True)
    assert found[RISKS[0]].isna().to_dict() == {id: id == "e" for id in expected}
    assert (found.index[0], found["see by"]["c"], found["last bilirubin"]["d"]) == ("c", TODAY, 1)


def test_an_export_with_other_habits_gives_the_same_sheet(folder, demo):
    clean = sheet()
    export = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "index": False}
    demo.results.sample(frac=1, random_state=1).rename(columns=str.title).to_csv("results.csv", **export)
    appointments = demo.patients.assign(date="today", bilirubin="see letter", ward=3).rename(columns=str.upper)
    appointments.iloc[::-1].to_excel("patients.xlsx", index=False)
    pd.testing.assert_frame_equal(sheet([*CLINIC, "--subjects", "patients.xlsx"]), clean)
    demo.results.merge(demo.patients).to_csv("results.csv", **export)
    pd.testing.assert_frame_equal(sheet([*CLINIC[:3], *CLINIC[5:]]), clean)


def test_today_is_the_default(folder):
    days = {datetime.date.today()}
    about = sheet([*FILES[:-2], "--horizon", "1"]).about.iloc[0]
    assert any(f"Clinic list at {day}" in about for day in days | {datetime.date.today()})


def test_each_format_says_what_it_is_and_keeps_text_as_text(folder, demo, capsys):
    hostile = ["=HYPERLINK(A1)", "<script>alert(1)</script>", "@SUM(1)", "\x1b[2Jx", "007", "#N/A!"]
    names = dict(zip(demo.patients.id, hostile))
    results = as_text(demo.results.assign(id=demo.results.id.map(names)).dropna())
    results.loc[0, "bilirubin"] = "<img src=x>"
    results.to_csv("results.csv", index=False)
    demo.patients.assign(id=demo.patients.id.map(names)).dropna().to_csv("patients.csv", index=False)
    table = sheet()
    for output in [], ["--output", "sheet.html"], ["--output", "sheet.xlsx"]:
        assert main([*CLINIC, *output]) == 0
    page, printed, book = (folder / "sheet.html").read_text(), capsys.readouterr(), openpyxl.load_workbook("sheet.xlsx")
    events = int((demo.cohort.cause > 0).sum())
    for text in page, printed.out, table.about.iloc[0], " ".join(cell.value for cell in book["About"]["A"]):
        assert all(words in text for words in ("liver.dynrisk", f"272 patients with {events} events", "not a medical"))
    assert set(table.index) == set(hostile)
    assert not pd.read_csv("sheet.csv").id.str.match("[=@]").any()
    assert "\x1b" not in printed.out + printed.err
    assert ("<script" in page, "<img" in page, "&lt;img src=x&gt;" in page) == (False, False, True)
    ids, risks = book["Patients"]["A"][1:], book["Patients"]["C"][1:]
    assert [(cell.value, cell.data_type) for cell in ids] == [(id.replace("\x1b", r"\x1b"), "s") for id in table.index]
    np.testing.assert_allclose(np.array([cell.value for cell in risks], float), table[RISKS[0]], 1e-7)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (FILES, "--horizon"),
        ([*CLINIC, "--horizon", "365"], "--horizon is 365 years"),
        ([*CLINIC, "--horizon", "0"], "--horizon must be"),
        ([*CLINIC, "--min-survival", "90"], "--min-survival is a probability"),
        ([*CLINIC, "--max-wait", "nan"], "--max-wait must be"),
        (CLINIC[:-2], "both --min-survival and --max-wait"),
        ([*CLINIC, "--today", "yesterday"], "--today must be a date"),
        ([*CLINIC, "--policy", "liver.dynrisk"], "--policy takes"),
        ([*CLINIC, "--output", "patients.csv"], "not be an input"),
        ([*CLINIC, "--output", "sheet.pdf"], ".html or .xlsx or .csv"),
        ([*CLINIC, "--subjects", "absent.csv"], "absent.csv"),
        ([*CLINIC[:2], "header.csv", *CLINIC[3:]], "header.csv has no results"),
        ([*CLINIC, "--subjects", "others.csv"], "Are these the right files"),
        ([*CLINIC[:3], *CLINIC[5:]], "'included' in results.csv"),
        ([*CLINIC[:2], "patients.csv", *CLINIC[3:]], "No column 'date' in patients.csv"),
        ([*CLINIC[:2], "doubtful.csv", *CLINIC[3:]], "Set --date-order day-first or --date-order month-first"),
    ],
)
def test_an_error_names_the_flag_or_file_and_damages_nothing(folder, demo, capsys, arguments, cause):
    demo.results[:1].assign(date="01/02/2024").to_csv("doubtful.csv", index=False)
    demo.results[:0].to_csv("header.csv", index=False)
    demo.patients.assign(id=demo.patients.id + 1000).to_csv("others.csv", index=False)
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert main(arguments) == 1
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_predict_and_plan_take_the_two_files(folder, demo, liver, capsys):
    files = ["liver.dynrisk", "results.csv", "--subjects", "patients.csv", "--landmark", TODAY]
    found = sheet()
    assert main(["predict", *files, "--horizon", "1", "--output", "risks.csv"]) == 0
    assert set(read_csv("risks.csv").until) == {"2026-03-14"}
    risks = read_csv("risks.csv").set_index("id").risk
    np.testing.assert_allclose(100 * risks[found.index], found[RISKS[0]], 1e-6)
    assert main(["plan", *files, *CLINIC[-4:], "--id", found.index[3], "--output", "plan.csv"]) == 0
    assert read_csv("plan.csv").times.max() == found["see by"].iloc[3]
