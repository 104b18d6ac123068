"""The `dynrisk` command. It imports the library only once it has read its arguments."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from dynrisk import __version__
from dynrisk.clinic.wording import NOTICE, without_python
from dynrisk.errors import InputError
from dynrisk.study.template import copy_study


def _visits(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number or auto, not {text!r}")
    return text if text == "auto" else int(text)


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, such as treated=1, not {text!r}")
    return name, value


def _add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--date-order", choices=("day-first", "month-first"), help="for dates such as 01/02/2024")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, for numbers such as 1,234")


def _add_files(command: argparse.ArgumentParser, name: str) -> None:
    add = command.add_argument
    add("model", metavar="MODEL", type=Path, help="a saved model")
    add("patients", metavar=name, type=Path, help="a CSV, Excel or other file of results, by visit or by test")
    add("--subjects", metavar="LIST", type=Path, help="a file with a row for each patient, and their covariates")
    _add_reading(command)


def _add_limits(command: argparse.ArgumentParser, required: bool) -> None:
    add = partial(command.add_argument, type=float, required=required)
    add("--min-survival", metavar="P", help="the least event-free probability to accept, such as 0.9")
    add("--max-wait", metavar="TIME", help="the longest wait, in the model's unit")


def _add_patient_commands(predict: argparse.ArgumentParser, plan: argparse.ArgumentParser) -> None:
    for command, patients in (predict, "PATIENTS"), (plan, "PATIENT"):
        _add_files(command, patients)
        add = command.add_argument
        add("--landmark", required=True, help="today: a time, or a date if the model was fitted on dates")
        add("--id", help="take this patient alone from the file")
        add("--output", metavar="CSV", type=Path, help="also write the table to this file")
        add("--plot", metavar="PNG_OR_PDF", type=Path, help="write a one-page picture of one patient")
        add("--uncertainty", choices=("parameters", "patient"), default="parameters", help="what the limits cover")
        add("--seed", type=int, default=0)
    add = predict.add_argument
    add("--horizon", required=True, type=float, nargs="+", help="the lengths of the windows, in the model's unit")
    add("--interval", type=float, default=0.95, help="the limits' level, or 0 for none (default 0.95)")
    add("--given", metavar="NAME=VALUE", type=_assignment, nargs="+", help="changing covariates' values from now on")
    _add_limits(plan, required=True)
    add = plan.add_argument
    add("--n-visits", type=_visits, default=1, help="a number, or auto (default 1)")
    add("--markers", metavar="NAME", nargs="+", help="the markers that the visits will measure (default: all)")
    add("--visit-cost", type=float, help="for auto: the nats that one visit must earn")


def _add_clinic_commands(clinic: argparse.ArgumentParser, serve: argparse.ArgumentParser) -> None:
    _add_files(clinic, "RESULTS")
    serve.add_argument("model", metavar="MODEL", type=Path, nargs="?", help="a saved model (default: a demonstration)")
    _add_reading(serve)
    for command in clinic, serve:
        add = command.add_argument
        add("--today", metavar="DATE", help="default: today. For a model without dates, a time or a column of times")
        add("--horizon", metavar="TIME", type=float, help="the length of the risk's window, in the model's unit")
        _add_limits(command, required=False)
        add("--policy", metavar="FILE", type=Path, help="a saved optimal schedule, in place of the two limits")
    clinic.add_argument("--output", metavar="FILE", type=Path, help="a .html, .xlsx or .csv file (default: print)")
    add = serve.add_argument
    add("--port", type=int, default=8765, help="default 8765; 0 takes any free port")
    add("--host", default="127.0.0.1", help="the name or address to listen on (default: this machine alone)")
    add("--no-browser", action="store_true", help="do not open the page")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("dynrisk", description="A patient's risk and best next visit.", epilog=NOTICE)
    parser.add_argument("--version", action="version", version=__version__)
    add = partial(parser.add_subparsers(dest="command", required=True).add_parser, epilog=NOTICE)
    init = add("init", help="write a study that runs with snakemake")
    init.add_argument("folder", metavar="DIR", type=Path, help="a new or empty folder")
    _add_patient_commands(add("predict", help="risks for new patients"), add("plan", help="one patient's next visits"))
    _add_clinic_commands(
        add("clinic", help="a list of patients, most urgent first"), add("serve", help="the same in a browser")
    )
    return parser


def _init(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Nothing was written.")
    copy_study(folder)
    print(f"Wrote the study to {folder}. Edit config.yaml there, then run snakemake in that folder.")


def _say(kind: str, message: object, options: argparse.Namespace) -> None:
    if isinstance(message, OSError) and message.filename:
        message = f"Cannot use {message.filename}: {message.strerror}."
    flags = {name: f"--{name.replace('_', '-')}" for name in vars(options) if name not in ("model", "patients")}
    text = without_python(str(message).replace("interval=None", "interval=0"), flags)
    text = "".join(c if c.isprintable() else " " for c in text)
    print(f"dynrisk: {kind}: {text}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. An error is one line on standard error and the status 1."""
    options = _parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _say("warning", message, options)
            if options.command == "init":
                _init(options.folder)
            else:
                from dynrisk import commands

                getattr(commands, options.command)(options)
    except (InputError, OSError) as error:
        _say("error", error, options)
        return 1
    return 0
