"""What the served page shows, from the form that it sends. Nothing here outlives a request."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from werkzeug.datastructures import FileStorage, MultiDict
from werkzeug.utils import secure_filename

from dynrisk.clinic.form import LABELS, TYPED, Fields, number_in, typed_file
from dynrisk.clinic.lines import Sheet
from dynrisk.clinic.output import WRITERS, render
from dynrisk.clinic.roster import read_roster
from dynrisk.clinic.settings import Settings
from dynrisk.clinic.sheet import make_sheet
from dynrisk.clinic.tables import Files, Joined, join, marker_columns, with_results
from dynrisk.cohort.landmarks import is_date
from dynrisk.errors import InputError
from dynrisk.io.reading import read_table

MOST_PATIENTS = 5_000


@dataclass(frozen=True)
class Request:
    """One sending of the form. Its files are written to `folder`, which the caller removes."""

    defaults: Settings
    fields: Fields
    examples: Files | None
    form: MultiDict[str, str]
    uploads: Mapping[str, FileStorage]
    folder: Path

    @property
    def typed(self) -> bool:
        """Whether one patient is typed in, in place of files."""
        return self.form.get("_source") == "typed"

    @property
    def today(self) -> str | None:
        """As it was typed."""
        return self.form.get("today", "").strip() or None

    @property
    def settings(self) -> Settings:
        """The command's settings, with the form's in their place."""
        names = [field.name for field in self.fields.settings if field.name != "today"]
        values = {name: number_in(self.form, name) for name in names}
        if values["horizon"] is None:
            raise InputError(f"Fill in {LABELS['horizon']}.")
        return replace(self.defaults, **values)  # type: ignore[arg-type]

    def clinic_list(self) -> str:
        """The list, as HTML."""
        joined = self._joined()
        return render("list.html", sheet=joined and make_sheet(self.settings, joined, self.today))

    def download(self, suffix: str) -> bytes:
        """The file that `dynrisk clinic` would write."""
        if (joined := self._joined()) is None:
            raise InputError("There are no patients yet.")
        path = self.folder / f"sheet{suffix}"
        WRITERS[suffix](make_sheet(self.settings, joined, self.today, drawn=suffix == ".html"), path)
        return path.read_bytes()

    def patient(self) -> str:
        """The typed or chosen patient as HTML, today and with a further result if one is filled in."""
        id = TYPED if self.typed else self.form.get("_chosen")
        if not id or (joined := self._joined()) is None:
            return ""
        rows = joined.table[joined.table[joined.layout.id] == id]
        if rows.empty:
            raise InputError(f"The files have no patient {id!r}.")
        joined = joined._replace(table=rows, unread={id: joined.unread[id]} if id in joined.unread else {}, notices=[])
        sheet = make_sheet(self.settings, joined, self.today, drawn=True)
        [line] = sheet.lines
        if not line.has_risk:
            raise InputError(" ".join(line.notes))
        cases, notes = [("Today", line)], [*sheet.notices, *line.notes]
        if any(self.form.get(f"further:{field.name}", "").strip() for field in self.fields.visit[1:]):
            further = self._with_further_result(joined)
            cases.append(("With the further result", further.lines[0]))
            new = [note for note in (*further.lines[0].notes, *further.notices) if note not in notes]
            notes += [f"With the further result: {note}" for note in new]
        heading = "This patient" if self.typed else f"Patient {id}"
        within = self.settings.span(self.settings.horizon)
        return render("patient.html", sheet=sheet, heading=heading, cases=cases, notes=notes, within=within)

    def _with_further_result(self, joined: Joined) -> Sheet:
        """A result after today is judged on its own day, for a patient who is still event-free then."""
        inputs, layout = self.defaults.model.inputs, joined.layout
        roster = read_roster(inputs, joined, self.today)[0]
        ids, today = roster.today.index.to_numpy(), roster.today.to_numpy()
        moment = self.form.get(f"further:{self.fields.visit[0].name}") or str(roster.moments(ids, today)[0])
        values = {field.name: [self.form.get(f"further:{field.name}", "")] for field in self.fields.visit[1:]}
        path = typed_file({layout.id: [TYPED], **values}, self.folder / "the further result")
        further = read_table(path, layout.id, decimal=layout.decimal).assign(**{layout.id: ids})
        if roster.calendar is not None:
            time, further[layout.date] = roster.calendar.times(moment).iloc[0], pd.Timestamp(moment)
        elif is_date(moment):
            raise InputError(f"These results have no dates, so the further result cannot be at {moment!r}.")
        else:
            time = further[layout.time] = float(moment)
        joined = with_results(joined, further, marker_columns(inputs))
        return make_sheet(self.settings, joined, moment if time > today[0] else self.today, drawn=True)

    def _joined(self) -> Joined | None:
        inputs = self.defaults.model.inputs
        if self.typed:
            return join(inputs, self._typed_files())
        results, subjects = self._saved("results"), self._saved("subjects")
        if results is not None:
            files = Files(results, subjects, self.form.get("decimal") or None, self.form.get("date_order") or None)
        elif subjects is not None:
            raise InputError("Choose the file of results too.")
        elif self.examples is not None:
            files = self.examples
        else:
            return None
        joined = join(inputs, files)
        if (patients := joined.table[joined.layout.id].nunique()) > MOST_PATIENTS:
            raise InputError(
                f"The list has {patients:,} patients, and this page takes {MOST_PATIENTS:,}. "
                "The command dynrisk clinic has no such limit."
            )
        return joined

    def _saved(self, which: str) -> Path | None:
        upload = self.uploads.get(f"_{which}")
        if upload is None or not upload.filename:
            return None
        # Only the ending of the browser's name is kept, as it tells the format.
        path = self.folder / f"{which}{''.join(Path(secure_filename('x' + upload.filename)).suffixes[-1:])[:12]}"
        upload.save(path)
        return path

    def _typed_files(self) -> Files:
        id = self.defaults.model.inputs.layout.id
        patient = {field.name: [self.form.get(f"patient:{field.name}", "")] for field in self.fields.patient}
        if empty := [field.label for field in self.fields.patient if not patient[field.name][0]]:
            raise InputError(f"Fill in: {', '.join(empty)}.")
        visits = {field.name: self.form.getlist(f"visit:{field.name}") for field in self.fields.visit}
        visits[id] = [TYPED] * len(visits[self.fields.visit[0].name])
        return Files(
            typed_file(visits, self.folder / "the visits"),
            typed_file({id: [TYPED], **patient}, self.folder / "the form"),
        )
