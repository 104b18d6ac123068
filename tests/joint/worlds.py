"""Cohorts and exact answers from the model's definition. Only `model` and `truth` touch the library.

Marker k is called y0, y1, ..., and its path is a line plus `shift` once the patient is treated.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

import dynrisk as dr

SIGMA, SIZE, CUTS = 0.4, 2.0, np.array([0, 1.5, 2.5])


@dataclass
class People:
    """Rows are patients, or one patient's possible effects. Times go along the second axis."""

    lines: np.ndarray  # (rows, markers, 2)
    x: np.ndarray
    treated_at: np.ndarray
    shift: float

    def treated(self, t):
        return 1.0 * (t > self.treated_at)

    def value(self, k, t):
        return self.lines[:, k, :1] + self.lines[:, k, 1:] * t + self.shift * self.treated(t)

    def area(self, k, t):
        lines = self.lines[:, k, :1] * t + self.lines[:, k, 1:] * t**2 / 2
        return lines + self.shift * np.maximum(t - self.treated_at, 0)


TERMS = {
    "x": lambda p, t: p.x,
    "treated": lambda p, t: p.treated(t),
    "x:log1p(time)": lambda p, t: p.x * np.log1p(t),
    "x:I(time > 2)": lambda p, t: p.x * (t > 2),
    "slope(y0)": lambda p, t: p.lines[:, 0, 1:],
    "area(y0)": lambda p, t: p.area(0, t),
    "mean(y1)": lambda p, t: p.area(1, t) / t,
    "change(y2, over=1.5)": lambda p, t: p.value(2, t) - p.value(2, np.maximum(t - 1.5, 0)),
    "value(y0):log1p(time)": lambda p, t: p.value(0, t) * np.log1p(t),
    "value(y1):x": lambda p, t: p.value(1, t) * p.x,
    "value(y0):treated": lambda p, t: p.value(0, t) * p.treated(t),
    **{f"value(y{k})": lambda p, t, k=k: p.value(k, t) for k in range(12)},
}


def distribution(family, m):
    if family in ("gaussian", "student"):
        return stats.norm(m, SIGMA) if family == "gaussian" else stats.t(4, m, SIGMA)
    if family == "binomial":
        return stats.bernoulli(expit(m))
    return stats.poisson(np.exp(m)) if family == "poisson" else stats.nbinom(SIZE, SIZE / (SIZE + np.exp(m)))


def log_density(family, m, value):
    """Of one value, which may be text such as "<0.5"."""
    if family == "ordinal":
        cuts = [-np.inf, *CUTS, np.inf]
        return np.log(expit(cuts[int(value) + 1] - m) - expit(cuts[int(value)] - m) + 1e-300)
    law = distribution(family, m)
    if isinstance(value, str):
        return (law.logcdf if value[0] == "<" else law.logsf)(float(value[1:]))
    return law.logpdf(value) if family in ("gaussian", "student") else law.logpmf(value)


@dataclass
class World:
    """`terms` maps each cause to its coefficients. A baseline is a hazard, or a function of time that gives one."""

    families: tuple = ("gaussian",)
    terms: dict = field(default_factory=lambda: {"death": {"x": 0.4, "value(y0)": 0.7}})
    baselines: dict = field(default_factory=lambda: {"death": 0.06})
    mean: tuple = (0.2, 0.1)
    sds: tuple = (1.0, 0.15)
    correlation: float = 0.3
    end: float = 8.0
    visits: np.ndarray = field(default_factory=lambda: np.arange(8.0))
    drop_out: float = 0.04
    treatment_rate: float = 0.0
    shift: float = 0.0
    stratum_ratio: float = 1.0  # of the baseline once treated, if that is a stratum
    latest_entry: float = 0.0
    check_every: float = 0.0  # events are seen only at such checks
    limits: tuple = (-np.inf, np.inf)  # of detection, for y0

    @property
    def covariance(self):
        sds = np.tile(self.sds, len(self.families))
        return np.outer(sds, sds) * (self.correlation + (1 - self.correlation) * np.eye(len(sds)))

    def model(self, **options):
        fixed = "time + treated" if self.shift else "time"
        levels = {"ordinal": range(len(CUTS) + 1)}
        markers = [dr.Marker(f"y{k} ~ {fixed}", family=f, levels=levels.get(f)) for k, f in enumerate(self.families)]
        strata = " + strata(treated, levels=[0, 1])" if self.stratum_ratio != 1 else ""
        hazard = {c: "~ 1" + "".join(f" + {t}" for t in self._of(c, False)) + strata for c in self.terms}
        association = {c: "~ 1" + "".join(f" + {t}" for t in self._of(c, True)) for c in self.terms}
        return dr.JointModel(markers, "~ time", hazard, association, **options)

    def _of(self, cause, markers):
        return {term: value for term, value in self.terms[cause].items() if ("(y" in term) == markers}

    def truth(self):
        """For constant baselines."""
        beta = {"Intercept": self.mean[0], "time": self.mean[1]} | ({"treated": self.shift} if self.shift else {})
        baseline = {cause: np.log(hazard) for cause, hazard in self.baselines.items()}
        if self.stratum_ratio != 1:
            baseline = {cause: {"0": b, "1": b + np.log(self.stratum_ratio)} for cause, b in baseline.items()}
        return self.model().with_parameters(
            marker={f"y{k}": beta for k in range(len(self.families))},
            sigma=SIGMA,
            size=SIZE,
            cuts=CUTS[1:],
            covariance=self.covariance,
            hazard={cause: self._of(cause, False) for cause in self.terms},
            association={cause: self._of(cause, True) for cause in self.terms},
            baseline=baseline,
            follow_up=self.end,
            varying=["treated"] if self.treatment_rate else [],
        )

    def people(self, effects, x, treated_at):
        lines = effects.reshape(len(effects), -1, 2) + self.mean
        return People(lines, np.reshape(x, (-1, 1)), np.reshape(treated_at, (-1, 1)), self.shift)

    def hazards(self, people, t):
        """Shape (causes, rows, times)."""
        result = np.zeros((len(self.terms), len(people.lines), np.shape(t)[-1]))
        for out, (cause, terms) in zip(result, self.terms.items()):
            baseline = (
                self.baselines[cause](t) if isinstance(self.baselines[cause], Callable) else self.baselines[cause]
            )
            predictor = sum(value * TERMS[term](people, t) for term, value in terms.items())
            out += baseline * self.stratum_ratio ** people.treated(t) * np.exp(np.minimum(predictor, 100))
        return result

    def tables(self, n, seed):
        """Visits, and one row for each period of follow-up, of n patients who lived to their entry."""
        rng, drawn = np.random.default_rng(seed), 3 * n if self.latest_entry else n
        x, waits = rng.integers(0, 2, drawn), rng.exponential(size=(3, drawn))
        treated_at = waits[0] / self.treatment_rate if self.treatment_rate else np.full(drawn, np.inf)
        effects = rng.multivariate_normal(np.zeros(len(self.covariance)), self.covariance, drawn)
        people, rows = self.people(effects, x, treated_at), np.arange(drawn)
        edges = self.end * np.union1d(np.linspace(0, 1, 241), np.geomspace(1e-5, 0.05, 60))
        hazards = self.hazards(people, (edges[1:] + edges[:-1]) / 2)
        cumulative = np.pad((hazards.sum(axis=0) * np.diff(edges)).cumsum(axis=1), ((0, 0), (1, 0)))
        cell = (cumulative[:, 1:-1] < waits[1, :, None]).sum(axis=1)
        own = hazards[:, rows, cell]
        event = edges[cell] + (waits[1] - cumulative[rows, cell]) / (own.sum(axis=0) + 1e-300)
        cause = np.array(list(self.terms))[(own.cumsum(axis=0) < rng.random(drawn) * own.sum(axis=0)).sum(axis=0)]
        entry = np.maximum(rng.uniform(-0.1, 1, drawn), 0) * self.latest_entry
        last = np.minimum(entry + waits[2] / (self.drop_out + 1e-12), self.end)
        clear = stop = np.minimum(event, last)
        if step := self.check_every:
            last = np.minimum(np.ceil(last / step) * step, self.end)
            clear = np.where(event <= last, np.maximum(np.floor(event / step) * step, entry), last)
            stop = np.minimum(np.ceil(event / step) * step, last)
        subjects = pd.DataFrame({"id": rows, "x": x, "start": entry, "stop": stop, "clear": clear})
        subjects = subjects.assign(status=np.where(event <= last, cause, "censored"))[event > entry].head(n)
        return self._visits(people, subjects, rng), self._periods(subjects, treated_at[subjects.id])

    def _visits(self, people, subjects, rng):
        table = subjects[["id", "start", "stop"]].merge(pd.DataFrame({"time": self.visits}), how="cross")
        table = table.assign(time=table.start + table.time).query("time < stop")[["id", "time"]].reset_index(drop=True)
        own = People(people.lines[table.id], people.x[table.id], people.treated_at[table.id], self.shift)
        for k, family in enumerate(self.families):
            m = own.value(k, table[["time"]].to_numpy())[:, 0]
            if family == "ordinal":
                values = np.searchsorted(CUTS, m + rng.logistic(size=len(m)))
            else:
                values = distribution(family, m).rvs(random_state=rng)
            table[f"y{k}"] = np.where((rng.random(len(m)) < 0.2) & (k > 0), np.nan, values)  # each on its own visits
        low, high = self.limits
        if np.isfinite(self.limits).any():
            table["y0"] = [f"<{low}" if y < low else f">{high}" if y > high else y for y in table.y0]
        return table

    def _periods(self, subjects, treated_at):
        if not self.treatment_rate:
            return subjects
        split = (treated_at > subjects.start) & (treated_at < subjects.stop)
        before = subjects[split].assign(stop=treated_at[split], clear=np.nan, status="censored", treated=0)
        after = subjects.assign(
            start=np.where(split, treated_at, subjects.start), treated=1 * (treated_at < subjects.stop)
        )
        return pd.concat([before, after]).sort_values(["id", "start"], ignore_index=True)

    def cohort(self, visits, periods, **options):
        options = {"entry": "start", "event_time": "stop", "events": {c: c for c in self.terms}} | options
        options |= {"event_after": "clear"} if self.check_every else {}
        return dr.Cohort(visits, periods, censored="censored", **options)

    def draw(self, n, seed):
        return self.cohort(*self.tables(n, seed))


class Patient:
    """One patient's rows, and integrals over their random effects on a dense grid around its mode."""

    def __init__(self, world, visits, periods):
        self.world, self.visits, self.first, self.last = world, visits, periods.iloc[0], periods.iloc[-1]
        self.treated_at = self.last.start if len(periods) > 1 else -1.0 if self.last.get("treated", 0) else np.inf
        self.prior = stats.multivariate_normal(cov=world.covariance)

    def people(self, effects):
        people = self.world.people(effects, self.last.x, self.treated_at)
        people.treated_at = np.maximum(people.treated_at, -1e-12)
        return people

    def nodes(self, start, stop):
        """Gauss-Legendre's, between the times at which any term has a corner."""
        corners = np.clip([1.5, 2, self.treated_at, self.treated_at + 1.5, start, stop], start, stop)
        edges, (x, w) = np.unique(corners), np.polynomial.legendre.leggauss(7)
        half = np.diff(edges)[:, None] / 2
        return (edges[:-1, None] + half * (x + 1)).ravel(), (half * w).ravel()

    def log_survival(self, effects, start, stop):
        times, weights = self.nodes(start, stop)
        return -self.world.hazards(self.people(effects), times).sum(axis=0) @ weights

    def incidence(self, effects, start, stop):
        """Of each cause, given the effects and no event by the start: shape (causes, rows)."""
        times, weights = self.nodes(start, stop)
        alive = np.exp([self.log_survival(effects, start, t) for t in times]).T
        return self.world.hazards(self.people(effects), times) * alive @ weights

    def log_values(self, effects, until=np.inf):
        people, total = self.people(effects), self.prior.logpdf(effects)
        for _, row in self.visits[self.visits.time <= until].iterrows():
            for k, family in enumerate(self.world.families):
                if not pd.isna(value := row[f"y{k}"]):
                    total = total + log_density(family, people.value(k, row.time)[:, 0], value)
        return total

    def log_outcome(self, effects):
        status, clear, stop = self.last.status, self.last.clear, self.last.stop
        total = self.log_survival(effects, 0, clear)
        if status == "censored":
            return total
        cause = list(self.world.terms).index(status)
        if clear < stop:
            return total + np.log(self.incidence(effects, clear, stop)[cause] + 1e-300)
        return total + np.log(self.world.hazards(self.people(effects), np.array([stop]))[cause, :, 0])

    def grid(self, log_integrand):
        """Effects, and the log mass at each. Beyond four dimensions, heavy-tailed quasi-random points."""
        root, q = np.linalg.cholesky(self.world.covariance), len(self.world.covariance)
        steps = 1e-3 * np.vstack([np.zeros(q), np.eye(q), -np.eye(q)])

        def loss(u):
            values = -log_integrand((u + steps) @ root.T)
            return values[0], (values[1 : q + 1] - values[q + 1 :]) / 2e-3

        mode = minimize(loss, np.zeros(q), jac=True, options={"gtol": 1e-2}).x
        curvature = np.array([loss(mode + 0.1 * e)[1] - loss(mode - 0.1 * e)[1] for e in np.eye(q)]) / 0.2
        spread = np.linalg.cholesky(np.linalg.inv((curvature + curvature.T) / 2))
        if q <= 2:
            z = np.array(list(itertools.product(np.linspace(-14, 14, 101), repeat=q)))
            log_volume = q * np.log(0.28)
        elif q <= 4 or (set(self.world.families) == {"gaussian"} and q <= 6):
            x, w = np.polynomial.hermite_e.hermegauss(13 if q <= 4 else 6)
            index = np.array(list(itertools.product(range(len(x)), repeat=q)))
            z, log_volume = x[index], (np.log(w) + x**2 / 2)[index].sum(axis=1)
        else:
            z = stats.t.ppf(stats.qmc.Sobol(q, seed=1).random(2**16), 20)
            log_volume = -stats.t.logpdf(z, 20).sum(axis=1) - np.log(len(z))
        effects = (mode + z @ spread.T) @ root.T
        return effects, log_integrand(effects) + log_volume + np.linalg.slogdet(root @ spread)[1]

    def log_likelihood(self):
        total = logsumexp(self.grid(lambda b: self.log_values(b) + self.log_outcome(b))[1])
        if self.first.start > 0:
            total -= logsumexp(self.grid(lambda b: self.prior.logpdf(b) + self.log_survival(b, 0, self.first.start))[1])
        return total

    def given_history(self, landmark):
        """Effects, and their probabilities."""
        effects, log_mass = self.grid(lambda b: self.log_values(b, landmark) + self.log_survival(b, 0, landmark))
        kept = log_mass > log_mass.max() - 18
        return effects[kept], softmax(log_mass[kept])


def patients(world, visits, periods):
    """In the order of their ids."""
    return [Patient(world, visits[visits.id == id], own) for id, own in periods.groupby("id")]


def marginal_risks(world, visits, subjects, landmark, horizon):
    """For one Gaussian marker and a baseline of any shape: true risks (causes, patients), all at once."""
    seen, index = visits[visits.time <= landmark], pd.Index(subjects.id)
    design, whose = np.column_stack([np.ones(len(seen)), seen.time]), index.get_indexer(seen.id)
    precision, linear = np.tile(np.linalg.inv(world.covariance), (len(index), 1, 1)), np.zeros((len(index), 2))
    np.add.at(precision, whose, design[:, :, None] * design[:, None] / SIGMA**2)
    np.add.at(linear, whose, design * (seen.y0.to_numpy() - design @ world.mean)[:, None] / SIGMA**2)
    x, w = np.polynomial.hermite_e.hermegauss(9)
    covariance, z = np.linalg.inv(precision), np.array(list(itertools.product(x, x)))
    effects = (covariance @ linear[..., None] + np.linalg.cholesky(covariance) @ z.T).transpose(0, 2, 1).reshape(-1, 2)
    people, shares = world.people(effects, subjects.x.to_numpy().repeat(len(z)), np.inf), np.linspace(0, 1, 151) ** 3

    def steps(edges):
        return world.hazards(people, (edges[1:] + edges[:-1]) / 2) * np.diff(edges)

    weight = np.exp(-steps(landmark * shares).sum(axis=(0, 2))).reshape(len(index), -1) * np.outer(w, w).ravel()
    later = steps(landmark + horizon * shares)
    total = later.sum(axis=0) + 1e-300
    risks = (later / total * -np.expm1(-total) * np.exp(total - total.cumsum(axis=1))).sum(axis=2)
    return (risks.reshape(len(later), len(index), -1) * weight).sum(axis=2) / weight.sum(axis=1)
