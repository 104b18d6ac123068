"""Files as people save them give the clean table, or a message that names the cause."""

import datetime
import decimal
import gzip
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

import dynrisk as dr
from dynrisk.io import limits
from dynrisk.io.columns import column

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


def test_a_column_can_be_kept_as_text(read):
    table = read("id,time,Centre\n1,01,01\n1,2,NA\n", text=["centre"])
    assert table.time.tolist() == [1, 2] and table.Centre.dropna().tolist() == ["01"]


def test_gzip(read):
    assert_clean(read(gzip.compress(SAVED["cp1252"]), "table.CSV.GZ"))


def test_gzip_past_the_limit_once_unpacked(read, monkeypatch):
    monkeypatch.setitem(limits.MOST, "bytes", 1000)
    with pytest.raises(dr.InputError, match="unpacked"):
        read(gzip.compress(CLEAN.encode() * 100), "table.csv.gz")


@pytest.mark.parametrize("note", ["Seen.\nTired, itchy, yellow, dry", "a\r\n\r\nb", "BP\n120, 80", 'Said\n""no""'])
@pytest.mark.parametrize("separator", ",;\t")
def test_line_breaks_inside_quotes(read, note, separator):
    rows = [['"Export\nof March"'], ["id", "time", '"bili\n(mg/dl)"', "note"], ["1", "0", "1.5", f'"{note}"'], "2034"]
    table = read("\r\n".join(map(separator.join, rows)))
    assert list(table) == ["id", "time", "bili\n(mg/dl)", "note"]
    assert column(table, "bili (mg/dl)").tolist() == [1.5, 3]
    assert table.to_numpy().tolist() == [[1, 0, 1.5, note.replace('""', '"')], [2, 0, 3, "4"]]


WRITERS = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}


@pytest.mark.parametrize("suffix", WRITERS)
def test_statistical_files(read, tmp_path, suffix):
    days = [datetime.date(2020, 1, 31), datetime.date(1950, 5, 1), None]
    table = read(CLEAN).assign(day=days, stamp=pd.to_datetime(days) + pd.Timedelta(hours=8), note=["a", "", "b"])
    WRITERS[suffix](table, str(path := tmp_path / f"table.{suffix}"))
    found = dr.read_table(path)
    assert_clean(found.iloc[:, :4])
    assert found.day.tolist() == pd.to_datetime(days).tolist() and found.stamp.tolist() == table.stamp.tolist()
    assert found.note.isna().tolist() == [False, True, False]


def test_a_date_that_stands_for_never(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"day": [datetime.date(9999, 12, 31)]}), str(tmp_path / "a.sav"))
    assert dr.read_table(tmp_path / "a.sav").day[0].year == 9999


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels(tmp_path, suffix):
    table = pd.DataFrame({"id": [1.0, 2, 3], "site": [3, 1, np.nan], "died": [0.0, 1, 1], "score": [5.0, 0, 7]})
    labels = {"site": {1: "York", 2: "Hull", 3: "Bath"}, "died": {0: "no", 1: "yes"}, "score": {0: "none", 9: "worst"}}
    WRITERS[suffix](table, str(path := tmp_path / f"table.{suffix}"), variable_value_labels=labels)
    sites = pd.Categorical(["Bath", "York", None], ["York", "Hull", "Bath"])
    pd.testing.assert_frame_equal(dr.read_table(path), table.assign(id=[1, 2, 3], site=sites))


ARROW = pa.table(
    {
        "id": pa.array([decimal.Decimal(10**17 + 1), decimal.Decimal(2)]),
        "y": pa.array([decimal.Decimal("1.15"), None]),
        "count": [1, None],
        "flag": [True, None],
        "day": [datetime.date(2020, 1, 31), None],
        "sex": ["m", None],
    }
)
FRAMES = {
    "pyarrow": lambda: ARROW,
    "polars": lambda: pl.from_arrow(ARROW),
    "Arrow-backed": lambda: ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "nullable": lambda: ARROW.to_pandas(date_as_object=False).convert_dtypes(),
}


@pytest.mark.parametrize("kind", [*FRAMES, "parquet"])
def test_typed_columns_become_plain_ones(read, kind):
    table = dr.read_table(FRAMES[kind]()) if kind in FRAMES else read(FRAMES["Arrow-backed"]().to_parquet(), "a.pq")
    assert table.iloc[0].tolist() == [10**17 + 1, 1.15, 1, 1, pd.Timestamp("2020-01-31"), "m"]
    assert table.iloc[1, 1:].isna().all() and "".join(dtype.kind for dtype in table.dtypes) == "ifffMO"


def test_a_named_index_is_a_column(read):
    table = pd.DataFrame({"time": [0.5, 1], "y": [2, 3]}).rename_axis("ID")
    for source in table, table.set_index("time", append=True), read(table.to_parquet(), "a.parquet"):
        assert dr.read_table(source).to_dict("list") == {"ID": [0, 1], "time": [0.5, 1], "y": [2, 3]}


def test_a_frame_is_left_as_it_was():
    dr.read_table(frame := FRAMES["Arrow-backed"]())
    pd.testing.assert_frame_equal(frame, FRAMES["Arrow-backed"]())


def test_only_a_chosen_order_of_categories_is_kept(read):
    frame = pl.DataFrame({"id": [1, 2], "met": ["m", "f"], "chosen": ["m", "f"]})
    table = dr.read_table(frame.cast({"met": pl.Categorical, "chosen": pl.Enum(["m", "f"])}))
    assert table.met.dtype != "category" and list(table.chosen.cat.categories) == ["m", "f"]
    again = read(table.set_index("id").to_parquet(), "a.parquet")
    assert list(again.chosen.cat.categories) == ["m", "f"] and again.id.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("cell", "asks", "expected"),
    [
        ('<c r="B3"><f>A3</f><v/></c>', False, "error"),  # as openpyxl writes it
        ('<c r="B3" t="str"><f>A3</f></c>', False, "error"),  # R's openxlsx
        ('<c r="B3"><f>A3</f><v>0</v></c>', True, "error"),  # XlsxWriter
        ('<c r="B3"><f>A3-1</f><v>0</v></c>', False, 0),
        ('<c r="B3"><f>A3</f><v>1</v></c>', True, 1),
        ('<c r="B3" t="str"><f>""</f><v></v></c>', False, np.nan),
    ],
)
def test_a_formula_needs_a_stored_value(tmp_path, cell, asks, expected):
    book = openpyxl.Workbook()
    for row in [["=TODAY()"], ["id", "y"], [1, 99]]:
        book.active.append(row)
    book.calculation.fullCalcOnLoad = asks
    book.save(tmp_path / "plain.xlsx")
    with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain, zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as edited:
        for name in plain.namelist():
            edited.writestr(name, re.sub(rb'<c r="B3".*?</c>', cell.encode(), plain.read(name)))
    if expected == "error":
        with pytest.raises(dr.InputError, match="formulas with no stored value, in B3 of"):
            dr.read_table(path)
    else:
        np.testing.assert_equal(dr.read_table(path).y[0], expected)


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_not_read(tmp_path, state):
    book = openpyxl.Workbook()
    book.active.append(["ID", "y"])
    book.active.append([1, 5])
    (old := book.create_sheet("old")).append(["id", "time", "y"])
    old.sheet_state = state
    book.save(tmp_path / "a.xlsx")
    assert dr.read_table(tmp_path / "a.xlsx", "id", ["time"]).y.tolist() == [5]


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
        (CLEAN.replace("Zürich", '"Zürich').replace("Köln", '"Köln'), "a.csv", "quote that is not closed"),
        (CLEAN.replace("Zürich", '"').replace("Genève", '"'), "a.csv", "quote that is not closed"),
        (CLEAN.replace("1.25", '"').replace("1400.5", '"'), "a.csv", "quote that is not closed"),
        (CLEAN.encode("utf-16-le"), "a.csv", "Save it as CSV in UTF-8"),
        (bytes(range(128, 256)) * 3, "a.csv", "Save it as CSV in UTF-8"),
        (CLEAN, "a.csv.gz", "Cannot read"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "a.csv.gz", "Cannot read"),
        (CLEAN, "a.sav.gz", "unpack it"),
        *((CLEAN, f"a.{suffix}", "damaged") for suffix in ("sav", "dta", "sas7bdat", "xpt")),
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
