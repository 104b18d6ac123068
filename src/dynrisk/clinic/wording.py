"""The library's messages, for someone who types flags or fills in a form and writes no Python."""

import re
from collections.abc import Mapping

NOTICE = "dynrisk is research software, not a medical device."

_QUOTED = r"""(?<!\w)'[^']*'|"[^"]*\""""  # a user's own text, which is never changed
_ARGUMENT = r"(?<![\w/\\.-])(?P<name>[a-z_]+)(?:=(?P<value>'[^']*'|[\w.]*\w)|(?![\w/\\=]|\.\w))"
_PYTHON = r"\b(?:Cohort[.(]|pandas\.|dr\.|C\(name\)|[a-z_]+=)"
_BREAK = r"(?P<gap>(?<=[.;?]) (?=[A-Za-z])|, (?=or pass ))"


def _clauses(message: str) -> list[str]:
    """The sentences, and their parts between semicolons."""
    return re.sub(f"{_QUOTED}|{_BREAK}", lambda match: "\0" if match["gap"] else match[0], message).split("\0")


def _joined(clauses: list[str]) -> str:
    text = " ".join(clauses).rstrip(";")
    return text if text.endswith((".", "?", ")")) else f"{text}."


def without_python(message: str, names: Mapping[str, str]) -> str:
    """A message with the `names` of flags or fields for Python's arguments, less advice that needs a program.

    >>> without_python("Set date_order='day-first'. See Cohort.from_dates.", {"date_order": "--date-order"})
    'Set --date-order day-first.'
    >>> without_python("max_wait must be above 0, not 'max_wait'.", {"max_wait": "--max-wait"})
    "--max-wait must be above 0, not 'max_wait'."
    """

    def rename(match: re.Match[str]) -> str:
        name, value = match["name"], match["value"]
        # A plain word such as "horizon" is an argument only where it has a value, or is the message's subject.
        subject = match.start() == 0 and re.match(r" (?:must|is|names|maps)\b", message[match.end() :])
        if name not in names or not ("_" in name or value or subject):
            return match[0]
        if value is None:
            return names[name]
        word = value.strip("'")
        return f"{names[name]} {word if word[:1].isalnum() else value}"

    first, *rest = _clauses(re.sub(f"{_QUOTED}|{_ARGUMENT}", rename, message))
    kept = [clause for clause in rest if not re.search(_PYTHON, re.sub(_QUOTED, "", clause))]
    return " ".join([first, *rest]) if kept == rest else _joined([first, *kept])


def without_advice(message: str) -> str:
    """The fault that a message names, and its questions. Its remedies are for whoever fits a model.

    >>> without_advice("Column 'y' has 'lost. Ask the lab'. Is it a number? Remove the term.")
    "Column 'y' has 'lost. Ask the lab'. Is it a number?"
    """
    first, *rest = _clauses(message)
    return _joined([first, *(clause for clause in rest if clause.endswith("?"))])
