"""What `dynrisk predict` and `dynrisk plan` do: read, call, print."""

from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dynrisk.cohort.dates import Calendar
from dynrisk.errors import InputError
from dynrisk.io.columns import column, labels, locate
from dynrisk.io.storage import atomic, load
from dynrisk.io.text import printable, write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LARGEST_TIME = 1e7  # above this a number is a date written as 20240131


@dataclass(frozen=True)
class _Request:
    """The model, the patients, and each row's landmark: with dates, today is another time for each patient."""

    model: Any
    table: pd.DataFrame
    landmarks: np.ndarray
    calendar: Calendar | None

    @classmethod
    def of(cls, options: Namespace) -> "_Request":
        _check_outputs(options)
        model = load(options.model)
        table = model.inputs.table(options.patients, options.decimal, options.date_order)
        if options.id is not None:
            table = table[labels(column(table, model.inputs.layout.id)) == options.id]
        if table.empty:
            raise InputError(f"{options.patients} has no {'rows' if options.id is None else f'patient {options.id}'}.")
        calendar = model.inputs.calendar(table) if model.inputs.layout.unit else None
        if abs(time := pd.to_numeric(options.landmark, errors="coerce")) < _LARGEST_TIME or calendar is None:
            if np.isnan(time):
                raise InputError(
                    f"The model was not fitted on dates, so --landmark is a number, not {options.landmark!r}."
                )
            return cls(model, table, np.full(len(table), float(time)), calendar)
        calendar = replace(calendar, date_order=options.date_order or calendar.date_order)
        places = locate(column(table, model.inputs.layout.id), calendar.ids)
        return cls(model, table, calendar.times(options.landmark).to_numpy()[places], calendar)

    def name_time(self, time: float) -> str:
        """One patient's time as a date if there are dates."""
        return (
            f"{time:.4g}" if self.calendar is None else f"{self.calendar.dates(self.calendar.ids[0], time)[0]:%Y-%m-%d}"
        )


def _check_outputs(options: Namespace) -> None:
    inputs = {Path(path).resolve() for path in (options.model, options.patients)}
    for path, suffixes in (options.output, (".csv",)), (options.plot, (".png", ".pdf", ".svg")):
        if path is not None and (path.suffix.lower() not in suffixes or path.resolve() in inputs):
            raise InputError(f"Cannot write {path}: it must end in {' or '.join(suffixes)}, and not be an input.")


def _finish(table: pd.DataFrame, figure: "Figure | None", options: Namespace) -> None:
    if options.output:
        write_csv(table, options.output)
    if figure is not None:
        with atomic(options.plot) as temporary:
            figure.savefig(temporary, dpi=150)
    cells = table.astype(object).map(
        lambda v: "-" if pd.isna(v) else f"{v:.4g}" if isinstance(v, float) else printable(v)
    )
    print(cells.to_string(index=False))


def predict(options: Namespace) -> None:
    """Print each patient's risks."""
    request = _Request.of(options)
    model, figure = request.model, None
    extra = {} if options.uncertainty == "parameters" else {"uncertainty": options.uncertainty}
    risks = pd.concat(
        model.predict(rows, landmark, options.horizon, options.interval or None, options.seed, **extra)
        for landmark, rows in request.table.groupby(request.landmarks, sort=False)
    )
    if request.calendar is not None:
        dates = {"from": risks.landmark, "until": risks.landmark + risks.horizon, "last_visit": risks.last_visit}
        risks = risks.assign(
            **{name: request.calendar.dates(risks.id, times).strftime("%Y-%m-%d") for name, times in dates.items()}
        )
    if options.plot:
        from dynrisk import plots

        figure = plots.prediction(model, request.table, request.landmarks[0], max(options.horizon), options.uncertainty)
    _finish(risks, figure, options)


def plan(options: Namespace) -> None:
    """Print one patient's candidates and plan."""
    from dynrisk.scheduling.plans import plan_visits

    request, figure = _Request.of(options), None
    limits = {name: getattr(options, name) for name in ("n_visits", "min_survival", "max_wait", "visit_cost", "seed")}
    found = plan_visits(request.model, request.table, request.landmarks[0], **limits)
    table = found.by_number if options.n_visits == "auto" else found.candidates
    if options.plot:
        from dynrisk import plots

        figure = plots.plan(found, options.uncertainty, request.name_time)
    _finish(table.assign(times=[", ".join(map(request.name_time, times)) for times in table.times]), figure, options)
    print(f"\n{found.describe(request.name_time)}")
