"""A sheet as a page, a workbook or a CSV file. Ids and notes stay text in each."""

import datetime
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from dynrisk.clinic.lines import Sheet, When
from dynrisk.clinic.wording import NOTICE
from dynrisk.io.storage import atomic
from dynrisk.io.text import printable, write_csv


def percent(probability: float) -> str:
    """A probability in percent, never rounded to impossible or certain.

    >>> [percent(p) for p in (0.0002, 0.0314, 0.5, 0.9999)]
    ['<0.1', '3.1', '50.0', '>99.9']
    """
    if probability < 0.001:
        return "<0.1"
    return ">99.9" if probability > 0.999 else f"{100 * probability:.1f}"


def points(change: float) -> str:
    """A change of probability in percentage points."""
    return f"{100 * change:+z.1f}".replace("+0.0", "0.0").replace("-", "\N{MINUS SIGN}")


def when(moment: When | None) -> str:
    """A date, a date and time, or a time in the model's unit."""
    if isinstance(moment, datetime.datetime):
        return f"{moment:%Y-%m-%d %H:%M}"
    return "" if moment is None else f"{moment:.4g}" if isinstance(moment, float) else str(moment)


def number(value: float | str) -> str:
    """A result as it was given."""
    return value if isinstance(value, str) else f"{value:g}"


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("dynrisk.clinic")
    options: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True, "undefined": jinja2.StrictUndefined}
    environment = jinja2.Environment(loader=loader, autoescape=True, **options)
    environment.filters |= {"percent": percent, "points": points, "when": when, "number": number}
    return environment


def render(template: str, **values: object) -> str:
    """One of the files in templates/, with every value escaped."""
    return _templates().get_template(template).render(notice=NOTICE, **values).lstrip()


def as_table(sheet: Sheet) -> pd.DataFrame:
    """One row a patient, with risks in percent and their changes in percentage points."""
    rows = []
    for line in sheet.lines:
        row: dict[str, Any] = {"id": line.id, "see by": line.see_by}
        for cause, risk in zip(sheet.causes, line.risks):
            names = ("risk (%)", "lower (%)", "upper (%)", "change (points)")
            row |= {f"{cause} {name}": 100 * value for name, value in zip(names, risk)}
        row["previous visit"] = line.previous_visit
        for marker, result in zip(sheet.markers, line.results):
            row |= {f"last {marker}": result.value, f"last {marker} at": result.when}
        rows.append(row | {"notes": " ".join(line.notes)})
    return pd.DataFrame(rows, dtype=object)


def about(sheet: Sheet) -> list[str]:
    """What a reader of the table must also know."""
    return [f"{sheet.title}.", sheet.provenance, NOTICE, sheet.key, *sheet.notices]


def as_text(sheet: Sheet) -> str:
    """For a terminal. Notes stand under their patient."""
    heading = ["id", "see by", *(name for cause in sheet.causes for name in (f"{cause} (%)", "change")), *sheet.markers]
    rows = [heading]
    for line in sheet.lines:
        row = [line.id, "now" if line.see_now else when(line.see_by)]
        for risk in line.risks:
            limits = f" ({percent(risk.lower)} to {percent(risk.upper)})" if risk.has_limits else ""
            row += [percent(risk.value) + limits if risk.known else "", points(risk.change) if risk.has_change else ""]
        rows.append(row + [f"{number(value)} ({when(at)})" if value is not None else "" for value, at in line.results])
    rows = [[printable(cell).replace("\N{MINUS SIGN}", "-") or "-" for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    text = []
    for row, notes in zip(rows, [[], *(line.notes for line in sheet.lines)]):
        text.append("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())
        text += [f"    {printable(note)}" for note in notes]
    return "\n".join(text)


def _write_page(sheet: Sheet, path: Path) -> None:
    with atomic(path) as temporary:
        temporary.write_text(render("sheet.html", sheet=sheet), encoding="utf-8")


def _write_csv(sheet: Sheet, path: Path) -> None:
    """A CSV file has no heading, so a last column has it. In every row, it survives sorting and filtering."""
    write_csv(as_table(sheet).infer_objects().assign(about=" ".join(about(sheet))), path)


def _write_workbook(sheet: Sheet, path: Path) -> None:
    import openpyxl
    from openpyxl.styles import Alignment, Font

    table, book = as_table(sheet), openpyxl.Workbook()
    patients, heading = book.active, book.create_sheet("About")
    patients.title, patients.freeze_panes, patients.print_title_rows = "Patients", "B2", "1:1"
    wrapped = Alignment(wrap_text=True, vertical="top")
    for page, rows in (patients, [table.columns, *table.to_numpy()]), (heading, [[text] for text in about(sheet)]):
        for row, values in enumerate(rows, 1):
            for column, value in enumerate(values, 1):
                cell = page.cell(row, column)
                cell.alignment = wrapped
                if isinstance(value, str) and value:
                    cell.value = printable(value)
                    cell.data_type, cell.quotePrefix = "s", True  # openpyxl would take "=..." for a formula
                elif not pd.isna(value) and value != "":
                    cell.value = value
    for name, (title, *cells) in zip(table.columns, patients.columns):
        title.font = Font(bold=True)
        patients.column_dimensions[title.column_letter].width = 70 if name == "notes" else 16
        if name.endswith(("(%)", "(points)")):
            for cell in cells:
                cell.number_format = "0.0"
    heading.column_dimensions["A"].width = 120
    patients.oddFooter.left.text = NOTICE
    patients.page_setup.orientation, patients.page_setup.fitToHeight = "landscape", 0
    patients.sheet_properties.pageSetUpPr.fitToPage = True
    with atomic(path) as temporary:
        book.save(temporary)


WRITERS = {".html": _write_page, ".xlsx": _write_workbook, ".csv": _write_csv}
