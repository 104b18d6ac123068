"""A stage's tables and figures, and where its files go.

Each stage has a folder with data/ (small CSV summaries), tables/ and figures/. Tables and figures are made from
data/ alone, so they can be redrawn with no refit. Beside each lies a JSON note with its caption and finding.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

FORMATS = {"table": ("csv", "md", "tex"), "figure": ("png", "pdf")}


@dataclass(frozen=True)
class Item:
    """One table or figure. `number` is its place in the thesis or the slides, if it has one.

    A `detail` starts folded in the report, as every long table does. One that is not `reported` is only a file.
    """

    name: str
    kind: Literal["table", "figure"]
    title: str
    caption: str
    number: str = ""
    detail: bool = False
    reported: bool = True

    def path(self, suffix: str) -> str:
        """Relative to the stage's folder."""
        return f"{self.kind}s/{self.name}.{suffix}"

    @property
    def paths(self) -> list[str]:
        """All of its files. The first is the one to show."""
        return [self.path(suffix) for suffix in (*FORMATS[self.kind], "json")]


def summaries(folder: str, names: Iterable[str]) -> dict[str, str]:
    """The paths of some of a stage's summaries, by name."""
    return {name: f"{folder}/data/{name}.csv" for name in names}
