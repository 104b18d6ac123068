"""Files as people save them give the clean table, or a message that names the cause."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

import dynrisk as dr
from dynrisk.io import limits

CLEAN = "id,time,bili,site\n007,0,1.25,Zürich\n7,0.5,1400.5,Genève\n12,1.125,NA,Köln\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN.encode(),
    "semicolons and decimal commas": EUROPEAN.encode(),
    "thousands": EUROPEAN.replace("1400", "1.400").encode(),
    "quoted thousands": CLEAN.replace("1400.5", '"1,400.5"').encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "cp1252": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "title": ("sep=;\nExport, March 2024, all wards, by id, final\n\n" + EUROPEAN).encode(),
    "empty rows": (CLEAN.replace("\n7,", "\n\n  \n,,,\n7,") + ",,,\n\n").encode(),
    "letter case and spaces": CLEAN.replace("id,time", "ID ,Time").replace(",", ", ").encode(),
    "empty column": CLEAN.replace("\n", ",\n").encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return dr.read_table(tmp_path / name, "id", ["time"], **options)

    return read


def assert_clean(table):
    assert list(table.columns.str.lower()) == ["id", "time", "bili", "site"]
    assert table.iloc[:, 0].tolist() == ["007", "7", "12"]
    np.testing.assert_array_equal(table.iloc[:, 1:3].to_numpy(), [[0, 1.25], [0.5, 1400.5], [1.125, np.nan]])
    assert table["site"].tolist() == ["Zürich", "Genève", "Köln"]


@pytest.mark.parametrize("form", SAVED)
def test_text_files(read, form):
    assert_clean(read(SAVED[form]))


@pytest.mark.parametrize(("text", "encoding"), [("≥5", "utf-8"), ("€", "utf-8"), ("µg ½ €", "cp1252")])
def test_the_encoding_of_a_very_short_file(read, text, encoding):
    assert read(f"id;time;y\n1;0;{text}\n".encode(encoding))["y"][0] == text


def test_parquet(read):
    assert_clean(read(read(CLEAN).to_parquet(), "table.PARQUET"))


def test_workbook_with_a_title_another_sheet_and_numbers_as_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me", datetime.date(2024, 1, 1)])
    sheet = book.create_sheet("visits")
    rows = [[7, 0, "1,25", "Zürich"], [7, 0.5, 1400.5, "Genève"], [], [12, 1.125, "NA", "Köln"]]
    for row in [["Export"], [], ["id", "time", "bili", "site"], *rows]:
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "book.xlsx")
    assert_clean(dr.read_table(tmp_path / "book.xlsx", "id", ["time"]))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(dr.InputError, match="visits, visits Copy"):
        dr.read_table(tmp_path / "book.xlsx", "id", ["time"])


@pytest.mark.parametrize(
    ("ids", "expected"),
    [("7 12", [7, 12]), ("7.0 12.0", [7, 12]), ("1.1 1.10", ["1.1", "1.10"]), ("1e3 1000", ["1e3", "1000"])],
)
def test_ids_are_integers_only_if_that_loses_nothing(read, ids, expected):
    found = read("id,time\n" + "".join(f"{id},0\n" for id in ids.split()) + ",\n")["id"].tolist()
    assert repr(found) == repr(expected)


@pytest.mark.parametrize(("value", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_a_doubtful_number_needs_the_setting(read, value, point, comma):
    content = f"id;time;y\n1;0;{value}\n2;0;17\n"
    with pytest.raises(dr.InputError, match=rf"'y'.*'{value}'.*decimal="):
        read(content)
    assert read(content, decimal=".")["y"][0] == point
    assert read(content, decimal=",")["y"][0] == comma
    assert read(content.replace(";0;", ";0,5;"))["y"][0] == comma


def test_a_point_is_never_in_doubt_between_commas(read):
    assert read("id,time,y\n1,0,1.234\n", decimal=",")["y"][0] == 1.234


def test_numbers_beside_text_get_a_decimal_point(read):
    assert read("id;time;y\n1;0;<0,6\n1;1;2,5\n1;2;lost, sorry\n")["y"].tolist() == [
        "<0.6",
        "2.5",
        "lost, sorry",
    ]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        (CLEAN + "13,1,5,2,Bern\n", "a.csv", "Row 5 .* 5 fields"),
        (CLEAN + "13,1", "a.csv", "Row 5 .* 2 fields"),
        (CLEAN.replace("Zürich", '"Zürich'), "a.csv", "quote that is not closed"),
        (CLEAN.replace("site", "bili"), "a.csv", "several columns named 'bili'"),
        (CLEAN, "a.xlsx", "not a workbook"),
        (CLEAN, "a.parquet", "not a Parquet file"),
        (CLEAN, "a.xls", "save it as CSV"),
    ],
)
def test_broken_files(read, content, name, message):
    with pytest.raises(dr.InputError, match=message):
        read(content, name)


def test_a_missing_file(tmp_path):
    with pytest.raises(dr.InputError, match=r"absent\.csv: No such file"):
        dr.read_table(tmp_path / "absent.csv")


def test_a_huge_frame_is_refused_without_being_read():
    rows = limits.MOST["rows"] + 1
    with pytest.raises(dr.InputError, match="200,000,001 rows"):
        dr.Cohort(pd.DataFrame(np.broadcast_to(0.0, (rows, 2)), columns=["id", "time"], copy=False))


@pytest.mark.parametrize("what", ["bytes", "rows", "columns"])
def test_files_past_a_limit(read, monkeypatch, what):
    files = {"a.csv": CLEAN, "a.parquet": read(CLEAN).to_parquet()}
    monkeypatch.setitem(limits.MOST, what, 2)
    for name, content in files.items():
        with pytest.raises(dr.InputError, match=f"{what}, and the limit is 2"):
            read(content, name)
