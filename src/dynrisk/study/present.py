"""Writing tables and figures, each with a note for the report."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from dynrisk.io.storage import atomic
from dynrisk.io.text import write_csv
from dynrisk.study import markup
from dynrisk.study.items import Item

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORDS = {"two_stage": "two-stage", "pseudo_value": "pseudo-value", "stand_in": "stand-in", "pbc": "PBC"}


class Table(NamedTuple):
    """`values` goes to CSV at full precision. `shown`, if given, is the same table as readers see it.

    `fits` says how many fits failed. A `headline` is a finding for the report's first screen, in a newcomer's words.
    `terms` defines the names that depend on the configuration, for the head of the chapter.
    """

    values: pd.DataFrame
    finding: str
    shown: pd.DataFrame | None = None
    fits: str = ""
    headline: str = ""
    terms: Mapping[str, str] | None = None


class Drawn(NamedTuple):
    """A figure, what it shows in one line, and perhaps a `headline`, as for a table."""

    figure: "Figure"
    finding: str
    headline: str = ""


def nothing_to_draw(reason: str) -> Drawn:
    """In place of a figure that has no data."""
    from dynrisk.plots.style import panels

    figure, axes = panels(1, 1, height=0.6)
    axes[0, 0].set_axis_off()
    axes[0, 0].text(0.5, 0.5, reason, ha="center")
    return Drawn(figure, reason)


def words(name: str) -> str:
    """The key of a method, metric, scenario or truth, as readers see it."""
    return _WORDS.get(name, name.replace("_", " "))


def labelled(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """The table with the user's labels in those of the `columns` that it has."""
    from dynrisk.plots.style import label

    return table.assign(**{name: table[name].map(label, na_action="ignore") for name in columns if name in table})


def listed(names: Iterable[str], nothing: str = "none") -> str:
    """`a, b and c`."""
    *others, last = list(names) or [nothing]
    return f"{', '.join(others)} and {last}" if others else last


def number(value: Any, decimals: int | None = None) -> str:
    """A cell as text: blank if missing, and floats to `decimals` places or else three significant digits."""
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    if decimals is None:
        return f"{value:.0f}" if abs(value) >= 100 or value.is_integer() else f"{value:#.3g}"
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def with_limits(table: pd.DataFrame, name: str, decimals: int | None = None, prefix: str = "") -> list[str]:
    """Cells such as `0.73 (0.53, 0.93)`, from the columns `name`, lower and upper."""
    rows = table[[name, f"{prefix}lower", f"{prefix}upper"]].itertuples(index=False)
    return ["" if pd.isna(row[0]) else "{} ({}, {})".format(*(number(v, decimals) for v in row)) for row in rows]


def write_text(text: str, path: str | Path) -> None:
    """Write a whole file or nothing."""
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_items(made: Mapping[str, Table | Drawn], items: Iterable[Item], folder: str, source: str) -> None:
    """Write each of `made`. `source` names its data, real or synthetic, and goes into every caption and figure."""
    for item in (item for item in items if item.name in made):
        thing, title = made[item.name], f"{item.title}: {source}"
        note = {**asdict(item), "title": title, "finding": thing.finding, "headline": thing.headline, "terms": {}}
        Path(folder, item.paths[0]).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(thing, Table):
            cells = (thing.values if thing.shown is None else thing.shown).astype(object).map(number)
            if cells.columns.empty:  # as when every plan says "see now"
                cells = pd.DataFrame({"Result": ["None applies."]})
            write_csv(thing.values.assign(data=source), Path(folder, item.path("csv")))
            write_text(markup.markdown(cells, title, item.caption), Path(folder, item.path("md")))
            write_text(markup.latex(cells, title, item.caption), Path(folder, item.path("tex")))
            note |= {"header": list(map(str, cells.columns)), "rows": cells.to_numpy().tolist()}
            note |= {"numeric": markup.numeric_columns(cells), "fits": thing.fits, "terms": thing.terms or {}}
        else:
            _write_figure(thing.figure, source, Path(folder, item.path("png")))
        write_text(json.dumps(note), Path(folder, item.path("json")))


def _write_figure(figure: "Figure", source: str, path: Path) -> None:
    import matplotlib as mpl

    from dynrisk.plots.style import GREY, plain

    own_title = figure.get_suptitle()
    figure.suptitle(f"{own_title}\n{plain(source)}".strip(), fontsize=9, color="black" if own_title else GREY)
    with atomic(path) as temporary:
        figure.savefig(temporary, dpi=150)
    figure.set_layout_engine("none")  # it is laid out now, and doing so again would double the time
    # No date, so that equal results give equal files; and TrueType fonts, which journals ask for.
    with atomic(path.with_suffix(".pdf")) as temporary, mpl.rc_context({"pdf.fonttype": 42}):
        figure.savefig(temporary, dpi=200, metadata={"CreationDate": None})
