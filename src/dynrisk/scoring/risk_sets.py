"""Who is scored in a cell, and whether their outcomes in its window are known."""

from collections.abc import Mapping, Sequence

import numpy as np

from dynrisk.cohort.follow_up import FollowUp
from dynrisk.errors import InputError
from dynrisk.scoring.censoring import WindowOutcomes
from dynrisk.scoring.intervals import count_in_doubt, spread_evenly
from dynrisk.scoring.predictions import Target


def _in_doubt(outcomes: FollowUp, cell: Target) -> tuple[int, bool]:
    return count_in_doubt(outcomes.take(outcomes.at_risk(cell.landmark)), cell.landmark, cell.landmark + cell.horizon)


def require_known_outcomes(outcomes: FollowUp, cells: Sequence[Target]) -> None:
    """Refuse cells of which interval censoring leaves none to be scored."""
    counts = [_in_doubt(outcomes, cell) for cell in cells]
    if cells and all(too_many for _, too_many in counts):
        start, end = cells[0].landmark, cells[0].landmark + cells[0].horizon
        raise InputError(
            f"No window can be scored. {counts[0][0]} events are known only to lie in an interval that spans time "
            f"{start:g} or {end:g}, too many to tell who is a case in between. Choose windows that start and end at "
            "times when events were assessed, or longer ones."
        )


class RiskSet:
    """Those at risk at a cell's landmark who have a risk from every model, and what became of them.

    `risks` are arrays (repeats, patients) by model and cell, and `failed` says why a model is not to be scored in a
    cell. The attribute `risks` holds those of the remaining models, for the patients scored.
    """

    def __init__(
        self,
        risks: Mapping[str, Mapping[Target, np.ndarray]],
        failed: Mapping[tuple[str, Target], str],
        cell: Target,
        outcomes: FollowUp,
    ) -> None:
        self._n_in_doubt, self._unknown = _in_doubt(outcomes, cell)
        if self._n_in_doubt and not self._unknown:
            outcomes = spread_evenly(outcomes)
        at_risk = outcomes.at_risk(cell.landmark)
        here = {name: by_cell.get(cell, np.full((1, len(at_risk)), np.nan)) for name, by_cell in risks.items()}
        missing = {name: at_risk & np.isnan(risk).any(axis=0) for name, risk in here.items()}
        self.n_at_risk = int(at_risk.sum())
        self.n_missing = {name: int(lacking.sum()) for name, lacking in missing.items()}
        self.failed = {name: "no risks" for name in risks if self.n_missing[name] == self.n_at_risk}
        self.failed |= {name: reason for (name, where), reason in failed.items() if where == cell}
        self._limiting = [name for name in risks if name not in self.failed and self.n_missing[name]]
        scored = np.flatnonzero(at_risk & ~np.any([missing[name] for name in self._limiting], axis=0))
        scored = scored[np.argsort(outcomes.stop[scored], kind="stable")]  # searches for sorted times are far faster
        self.patients = scored
        self.window = WindowOutcomes(outcomes.stop[scored], outcomes.cause[scored], cell.landmark + cell.horizon)
        self.case = self.window.cause == cell.cause
        self.known = self.window.observable and not self._unknown
        self.risks = {name: risk[:, scored] for name, risk in here.items() if name not in self.failed}

    def counts(self, model: str) -> list[int]:
        """n_at_risk, n_missing, n_scored, n_cases, n_competing, n_censored."""
        scored = [0] * 4
        if model not in self.failed and not self._unknown:
            kinds = self.case, (self.window.cause > 0) & ~self.case, self.window.censored
            scored = [len(self.case), *(int(kind.sum()) for kind in kinds)]
        return [self.n_at_risk, self.n_missing[model], *scored]

    def note(self, model: str) -> str:
        """Why a model's scores are missing, cover fewer than all those at risk, or rest on an assumption."""
        if not self.n_at_risk:
            return "nobody is at risk"
        doubt = f"{self._n_in_doubt} events lie in intervals that span an end of the window"
        if self._unknown:
            return f"{doubt}, too many to tell who is a case"
        if model in self.failed:
            return self.failed[model]
        notes = [f"{doubt}, and are spread evenly over them"] if self._n_in_doubt else []
        if self._limiting:
            names = " or ".join(map(str, self._limiting))
            notes.append(f"{self.n_at_risk - len(self.case)} of {self.n_at_risk} at risk have no risk from {names}")
        if not self.window.observable:
            notes.append("nobody is followed to the horizon")
        elif not self.case.any():
            notes.append("no cases")
        elif (self.case | self.window.censored).all():
            notes.append("no controls")
        return "; ".join(notes)
