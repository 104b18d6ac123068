"""The published copy of a run, and its figures drawn again from that copy alone."""

import json
import shutil
from pathlib import Path

from dynrisk.study.chapters import chapter_files, present


def publish(results: str, published: str) -> None:
    """Copy the report, tables, figures and summaries. The earlier copy goes only once the new one is whole."""
    root, target = Path(results), Path(published)
    chapters = json.loads((root / "chapters.json").read_text())
    summaries = [
        path
        for c in chapters
        for pattern in ("data/*.csv", "summary.csv")
        for path in (root / c["folder"]).glob(pattern)
    ]
    items = [Path(path) for path in chapter_files(chapters, results) if not path.endswith(".json")]
    fresh = target.with_name(f".{target.name}.new")
    shutil.rmtree(fresh, ignore_errors=True)
    for path in (root / "report.html", root / "chapters.json", *summaries, *items):
        (copy := fresh / path.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    shutil.rmtree(target, ignore_errors=True)
    fresh.rename(target)


def redraw(chapters: str, redrawn: str) -> None:
    """Draw every figure of the run that `chapters` lists, under the same relative paths."""
    for chapter in json.loads(Path(chapters).read_text()):
        summaries = [str(path) for path in Path(chapters).parent.glob(f"{chapter['folder']}/data/*.csv")]
        present(
            chapter["stage"],
            "figure",
            summaries,
            f"{redrawn}/{chapter['folder']}",
            chapter["source"],
            chapter["figure_options"],
        )
