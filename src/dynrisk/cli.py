"""The `dynrisk` command. It imports the library only once it has read its arguments."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from dynrisk import __version__
from dynrisk.errors import InputError
from dynrisk.study.template import copy_study

_NOTICE = "dynrisk is research software, not a medical device."


def _visits(text: str) -> int | str:
    return text if text == "auto" else int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("dynrisk", description="A patient's risk and best next visit.", epilog=_NOTICE)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="write a study that runs with snakemake")
    init.add_argument("folder", metavar="DIR", type=Path, help="a new or empty folder")

    predict = commands.add_parser("predict", help="risks for new patients", epilog=_NOTICE)
    plan = commands.add_parser("plan", help="one patient's next visits", epilog=_NOTICE)
    for command, patients in (predict, "PATIENTS"), (plan, "PATIENT"):
        add = command.add_argument
        add("model", metavar="MODEL", help="a saved model")
        add("patients", metavar=patients, help="a CSV, TSV, Excel or Parquet file of visits with the covariates")
        add("--landmark", required=True, help="today: a time, or a date if the model was fitted on dates")
        add("--id", help="take this patient alone from the file")
        add("--output", metavar="CSV", type=Path, help="also write the table to this file")
        add("--plot", metavar="PNG_OR_PDF", type=Path, help="write a one-page picture of one patient")
        add("--date-order", choices=("day-first", "month-first"), help="for dates such as 01/02/2024")
        add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, for numbers such as 1,234")
        add("--uncertainty", choices=("parameters", "patient"), default="parameters", help="what the limits cover")
        add("--seed", type=int, default=0)
    add = predict.add_argument
    add("--horizon", required=True, type=float, nargs="+", help="the lengths of the windows, in the model's unit")
    add("--interval", type=float, default=0.95, help="the limits' level, or 0 for none (default 0.95)")
    add = plan.add_argument
    add("--min-survival", required=True, type=float, help="the least event-free probability to accept, such as 0.8")
    add("--max-wait", required=True, type=float, help="the longest wait, in the model's unit")
    add("--n-visits", type=_visits, default=1, help="a number, or auto (default 1)")
    add("--visit-cost", type=float, help="for auto: the nats that one visit must earn")
    return parser


def _init(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Nothing was written.")
    copy_study(folder)
    print(f"Wrote the study to {folder}. Edit config.yaml there, then run snakemake in that folder.")


def _say(kind: str, message: object) -> None:
    text = "".join(c if c.isprintable() else " " for c in str(message))
    print(f"dynrisk: {kind}: {text}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. An error is one line on standard error and the status 1."""
    options = _parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            if options.command == "init":
                _init(options.folder)
            else:
                from dynrisk import commands

                getattr(commands, options.command)(options)
    except (InputError, OSError) as error:
        _say("error", error)
        return 1
    return 0
