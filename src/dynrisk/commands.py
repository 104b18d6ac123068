"""What `dynrisk predict`, `plan`, `clinic` and `serve` do: read, call, print."""

import datetime
import tempfile
import webbrowser
from argparse import Namespace
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dynrisk.clinic.roster import in_whole_days
from dynrisk.clinic.tables import Files, join
from dynrisk.cohort.dates import Calendar
from dynrisk.cohort.landmarks import is_date
from dynrisk.errors import InputError, first_few, warn
from dynrisk.io.columns import column, find_column, labels
from dynrisk.io.storage import atomic, load
from dynrisk.io.text import printable, write_csv
from dynrisk.prediction.predictor import Predictor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dynrisk.clinic.settings import Settings


def _check_output(options: Namespace, flag: str, suffixes: Collection[str]) -> None:
    """Before any work, so that a slip costs no time and overwrites no input."""
    if (path := getattr(options, flag)) is None:
        return
    inputs = [getattr(options, name, None) for name in ("model", "patients", "subjects", "policy")]
    if path.suffix.lower() not in suffixes or path.resolve() in [file.resolve() for file in inputs if file]:
        raise InputError(f"Cannot write --{flag} {path}: it must end in {' or '.join(suffixes)}, and not be an input.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write --{flag} {path}: there is no folder {path.parent}.")


def _open_model(path: Path) -> tuple[Any, Any]:
    """A model, and the schedule that holds it if the file is a saved schedule."""
    saved = load(path)
    if hasattr(saved, "next_visits"):
        return saved.model, saved
    if not isinstance(saved, Predictor):
        raise InputError(f"{path} holds no model that predicts risks.")
    return saved, None


def _files(options: Namespace) -> Files:
    return Files(options.patients, options.subjects, options.decimal, options.date_order)


def _print(table: pd.DataFrame) -> None:
    def text(value: Any) -> str:
        return "-" if pd.isna(value) else f"{value:.4g}" if isinstance(value, float) else printable(value)

    print(table.astype(object).map(text).rename(columns=printable).to_string(index=False))


@dataclass(frozen=True)
class _Request:
    """The model, the patients, and the landmark as `predict` takes it."""

    model: Any
    table: pd.DataFrame
    landmark: float | str | pd.Series
    calendar: Calendar | None

    @classmethod
    def of(cls, options: Namespace) -> "_Request":
        _check_output(options, "output", [".csv"])
        _check_output(options, "plot", [".png", ".pdf", ".svg"])
        model, _ = _open_model(options.model)
        table, layout = _patients(model, options), model.inputs.layout
        dated = layout.unit and find_column(table, layout.time_zero) is not None
        calendar = model.inputs.calendar(table) if dated else None
        if options.landmark == "visits":
            return cls(model, table, options.landmark, calendar)
        if not is_date(options.landmark):
            return cls(model, table, float(options.landmark), calendar)
        if calendar is None:
            why = f"patients have no column {layout.time_zero!r}" if layout.unit else "model was not fitted on dates"
            raise InputError(f"The {why}, so --landmark is a number, not {options.landmark!r}.")
        calendar = replace(calendar, date_order=options.date_order or calendar.date_order)
        return cls(model, table, calendar.times(options.landmark), calendar)

    def one_landmark(self, purpose: str) -> float:
        """The time of the one patient."""
        ids = labels(column(self.table, self.model.inputs.layout.id)).categories
        if len(ids) > 1:
            raise InputError(f"{purpose} is for one patient, but the file has {first_few(ids)}. Choose with --id.")
        if isinstance(self.landmark, str):
            raise InputError(f"{purpose} needs a time or date as --landmark.")
        return self.landmark if isinstance(self.landmark, float) else float(self.landmark.iloc[0])

    def name_times(self, ids: Any, times: Any) -> pd.Index:
        """Times as dates, where there is a calendar."""
        assert self.calendar is not None
        return self.calendar.dates(ids, times).strftime(
            "%Y-%m-%d" + (" %H:%M" if self.calendar.unit == "hours" else "")
        )

    def name_time(self, time: float) -> str:
        """The time of one patient's visit, as a date if there are dates."""
        if self.calendar is None:
            return f"{time:.4g}"
        today = self.one_landmark("A plan")
        return self.name_times(self.calendar.ids[0], today + in_whole_days(np.array(time - today), self.calendar))[0]


def _patients(model: Any, options: Namespace) -> pd.DataFrame:
    if options.subjects is None:
        table, unread = model.inputs.table(options.patients, options.decimal, options.date_order), dict[str, str]()
    else:
        table, unread, notices, _ = join(model.inputs, _files(options))
        for notice in notices:
            warn(notice)
    if options.id is not None:
        table = table[labels(column(table, model.inputs.layout.id)) == options.id]
        if table.empty:
            raise InputError(f"{options.subjects or options.patients} has no patient {options.id}.")
    for id, reason in unread.items():
        if options.id in (None, id):
            raise InputError(f"Patient {id}: {reason}")
    return table


def _finish(table: pd.DataFrame, figure: "Figure | None", options: Namespace) -> None:
    if options.output:
        write_csv(table, options.output)
    if figure is not None:
        with atomic(options.plot) as temporary:
            figure.savefig(temporary, dpi=150)
    _print(table)


def predict(options: Namespace) -> None:
    """Print each patient's risks."""
    request, figure = _Request.of(options), None
    if not 0 <= options.interval < 1:
        raise InputError(f"--interval is a level such as 0.95, or 0 for no limits; not {options.interval:g}.")
    extra = {} if options.uncertainty == "parameters" else {"uncertainty": options.uncertainty}
    given = {"given": dict(options.given)} if options.given else {}
    risks = request.model.predict(
        request.table, request.landmark, options.horizon, options.interval or None, options.seed, **extra, **given
    )
    if request.calendar is not None:
        until = risks.landmark + in_whole_days(risks.horizon.to_numpy(), request.calendar)
        dates = {"from": risks.landmark, "until": until, "last_visit": risks.last_visit}
        risks = risks.assign(**{name: request.name_times(risks.id, times) for name, times in dates.items()})
    if options.plot:
        from dynrisk import plots

        landmark, horizon = request.one_landmark("--plot"), max(options.horizon)
        figure = plots.prediction(request.model, request.table, landmark, horizon, options.uncertainty, **given)
    _finish(risks, figure, options)


def plan(options: Namespace) -> None:
    """Print one patient's candidates and plan."""
    from dynrisk.joint.prediction import Mixture
    from dynrisk.scheduling.plans import plan_visits

    request, figure = _Request.of(options), None
    if not isinstance(request.model, Mixture):
        raise InputError(f"A plan needs a joint model or an average of them. {options.model} gives risks alone.")
    names = ("n_visits", "min_survival", "max_wait", "visit_cost", "markers", "seed")
    limits = {name: getattr(options, name) for name in names}
    found = plan_visits(request.model, request.table, request.one_landmark("A plan"), **limits)
    table = found.by_number if options.n_visits == "auto" else found.candidates
    if options.plot:
        from dynrisk import plots

        figure = plots.plan(found, options.uncertainty, request.name_time)
    _finish(table.assign(times=[", ".join(map(request.name_time, times)) for times in table.times]), figure, options)
    print(f"\n{found.describe(request.name_time)}")


def _model_and_policy(options: Namespace) -> tuple[Any, Any]:
    model, policy = _open_model(options.model)
    if options.policy is None:
        return model, policy
    own, policy = _open_model(options.policy)
    if policy is None:
        raise InputError(f"--policy takes a saved optimal schedule, but {options.policy} is a model.")
    thetas = [[member.theta for member in getattr(one, "members", ())] for one in (model, own)]
    if len(thetas[0]) != len(thetas[1]) or not all(map(np.array_equal, *thetas)):
        raise InputError(f"The schedule in {options.policy} was made for another model than {options.model}.")
    return model, policy


def clinic(options: Namespace) -> None:
    """Write or print the sheet."""
    from dynrisk.clinic.output import WRITERS, about, as_text
    from dynrisk.clinic.settings import Settings
    from dynrisk.clinic.sheet import make_sheet

    _check_output(options, "output", WRITERS)
    model, policy = _model_and_policy(options)
    if options.horizon is None and policy is None:
        raise InputError("Give --horizon: the length of the risk's window, in the model's unit of time.")
    horizon = policy.horizon if options.horizon is None else options.horizon
    settings = Settings(model, options.model.name, horizon, options.min_survival, options.max_wait, policy)
    suffix = options.output and options.output.suffix.lower()
    sheet = make_sheet(settings, join(model.inputs, _files(options)), options.today, drawn=suffix == ".html")
    if options.output is None:
        print(*map(printable, about(sheet)), "", as_text(sheet), sep="\n")
        return
    WRITERS[suffix](sheet, options.output)
    for notice in sheet.notices:
        warn(notice)
    print(printable(f"Wrote {options.output}, with a line for each of {len(sheet.lines):,} patients."))


def _first_settings(model: Any, name: str, policy: Any, options: Namespace) -> "Settings":
    """What the page starts with: the flags, or else round numbers on the model's scale of time."""
    from dynrisk.clinic.settings import Settings
    from dynrisk.joint.prediction import Mixture

    tenth = float(f"{(model.follow_up - model.start) / 10:.1g}")
    usual = policy.horizon if policy is not None else getattr(model, "horizons", [getattr(model, "horizon", tenth)])[0]
    horizon = usual if options.horizon is None else options.horizon
    min_survival, max_wait = options.min_survival, options.max_wait
    if policy is None and isinstance(model, Mixture):
        min_survival = 0.9 if min_survival is None else min_survival
        max_wait = horizon if max_wait is None else max_wait
    return Settings(model, name, horizon, min_survival, max_wait, policy)


def serve(options: Namespace) -> None:
    """Serve the page until interrupted."""
    try:
        from dynrisk.clinic import server
        from dynrisk.clinic.demo import demonstration
    except ModuleNotFoundError as error:
        raise InputError(f'This needs {error.name}. In a clone of dynrisk, run: pip install ".[serve]"') from None

    if options.model is None and options.policy is not None:
        raise InputError("--policy needs the MODEL that it was made for.")
    first = {name: getattr(options, name) for name in ("today", "decimal", "date_order")}
    with server.listen(options.host, options.port) as listener, tempfile.TemporaryDirectory() as folder:
        if options.model is None:
            demo = demonstration(datetime.date.today())
            settings = _first_settings(demo.fit(), "a demonstration on the Mayo Clinic's PBC data", None, options)
            examples = demo.write(Path(folder))
        else:
            model, policy = _model_and_policy(options)
            settings, examples = _first_settings(model, options.model.name, policy, options), None
        app = server.create_app(settings, first, examples, options.host)
        address = f"http://{options.host}:{listener.getsockname()[1]}/"
        print(f"Serving {address} until you press Ctrl+C.", flush=True)
        if not options.no_browser:
            webbrowser.open(address)
        server.run(app, listener)
