"""The joint model from its definition, on dense grids. It shares no numerical code with the library."""

import itertools

import numpy as np
from joint.examples import POWERS
from scipy.interpolate import BSpline
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from scipy.stats import norm


def _grid(q):
    """Points and log volumes for an integrand about as wide as a standard normal."""
    if q <= 2:
        z = np.linspace(-8, 8, {1: 801, 2: 49}[q])
        log_volume = np.full(len(z), np.log(z[1] - z[0]))
    else:
        z, w = np.polynomial.hermite_e.hermegauss(14)
        log_volume = np.log(w) + z**2 / 2
    index = np.array(list(itertools.product(range(len(z)), repeat=q)))
    index = index[(z[index] ** 2).sum(axis=1) < 64]
    return z[index], log_volume[index].sum(axis=1)


class Plain:
    """One set of parameters, by (part, cause, term), for the models of `examples`. A history is (times, values, x)."""

    def __init__(self, fitted, values=None, factor=np.ones_like):
        if values is None:
            values = {
                (r.part, r.cause if isinstance(r.cause, str) else "", r.term): r.estimate
                for r in fitted.summary().itertuples()
            }
        self.values, self.causes, self.factor = dict(values), fitted.causes, factor
        self.knots, self.bend, self.end = (
            fitted.structure.baseline.knots,
            fitted.structure.baseline.bend,
            fitted.follow_up,
        )
        self.sigma = self.values["variance", "", "sigma"]
        self.q = q = sum(("variance", "", f"D[{i}, {i}]") in self.values for i in range(1, 5))
        entry = [[f"D[{max(i, j)}, {min(i, j)}]" for j in range(1, q + 1)] for i in range(1, q + 1)]
        self.covariance = np.array([[self.values["variance", "", name] for name in row] for row in entry])
        self.precision = np.linalg.inv(self.covariance)

    def marker(self, b, x, t, term="value"):
        """Shape (effects, times)."""
        coefficients = np.pad(b, ((0, 0), (0, 4 - self.q))) + [self.values.get(("marker", "", p), 0) for p in POWERS]
        coefficients[:, 0] += self.values["marker", "", "x"] * x
        k, t = np.arange(4)[:, None], np.asarray(t, float)
        powers = {"value": t**k, "slope": k * t ** np.maximum(k - 1, 0), "area": t ** (k + 1) / (k + 1)}
        return coefficients @ powers[term]

    def hazards(self, b, x, t):
        """Shape (causes, effects, times)."""
        result = np.zeros((len(self.causes), len(b), len(t)))
        scaled = t if self.bend is None else np.log1p(t / self.bend)
        for out, cause in zip(result, self.causes):
            own = {key[::2]: value for key, value in self.values.items() if key[1] == cause}
            out += BSpline(self.knots, [v for (part, _), v in own.items() if part == "baseline"], 3)(scaled)
            out += own.get(("hazard", "x"), 0) * x + own.get(("hazard", "I(x ** 2)"), 0) * x**2
            for term in "value", "slope", "area":
                if ("association", term) in own:
                    out += own["association", term] * self.factor(t) * self.marker(b, x, t, term)
        return np.exp(np.minimum(result, 200))

    def log_joint(self, b, history, end, cause=0):
        """log p(visits, follow-up to `end`, cause, b)."""
        times, values, x = history
        nodes, weights = np.polynomial.legendre.leggauss(6)
        edges = end * np.linspace(0, 1, 11) ** 2
        half = np.diff(edges)[:, None] / 2
        total = (
            -self.hazards(b, x, (edges[:-1, None] + half * (nodes + 1)).ravel()).sum(axis=0) @ (half * weights).ravel()
        )
        if cause:
            total += np.log(self.hazards(b, x, np.array([end]))[cause - 1, :, 0])
        squares = (((values - self.marker(b, x, times)) / self.sigma) ** 2).sum(axis=1) + (b @ self.precision * b).sum(
            axis=1
        )
        log_volume = len(times) * np.log(2 * np.pi * self.sigma**2) + np.linalg.slogdet(2 * np.pi * self.covariance)[1]
        return total - (squares + log_volume) / 2

    def _given_visits(self, history):
        times, values, x = history
        z = np.asarray(times, float)[:, None] ** np.arange(self.q)
        covariance = np.linalg.inv(self.precision + z.T @ z / self.sigma**2)
        residual = values - self.marker(np.zeros((1, self.q)), x, times)[0]
        return covariance @ z.T @ residual / self.sigma**2, np.linalg.cholesky(covariance)

    def mode(self, history, end, cause=0):
        mean, root = self._given_visits(history)
        best = minimize(
            lambda z: -self.log_joint((mean + root @ z)[None], history, end, cause)[0], np.zeros(self.q), jac="3-point"
        )
        return mean + root @ best.x

    def effects(self, history, end, cause=0):
        """A grid of b, and the log mass at each point."""
        root, (z, log_volume) = self._given_visits(history)[1], _grid(self.q)
        b = self.mode(history, end, cause) + z @ root.T
        return b, self.log_joint(b, history, end, cause) + log_volume + np.log(np.diag(root)).sum()

    def log_likelihood(self, history, end, cause=0):
        return logsumexp(self.effects(history, end, cause)[1])

    def cells(self, b, x, edges):
        """The probability of each cause between `edges`, given b and no event before: (causes, effects, cells)."""
        steps = self.hazards(b, x, (edges[1:] + edges[:-1]) / 2) * np.diff(edges)
        total = steps.sum(axis=0)
        before = np.pad(total.cumsum(axis=1)[:, :-1], ((0, 0), (1, 0)))
        return np.exp(-before) * -np.expm1(-total) * steps / total

    def risks_given(self, b, x, landmark, horizon, cells=120):
        """Shape (causes, effects). Richardson's step removes the midpoint rule's leading error."""
        fine, coarse = (
            self.cells(b, x, landmark + horizon * np.linspace(0, 1, n + 1) ** 2).sum(axis=2)
            for n in (cells, cells // 2)
        )
        return (4 * fine - coarse) / 3

    def risk(self, history, landmark, horizon, cells=120):
        b, log_mass = self.effects(history, landmark)
        kept = log_mass > log_mass.max() - 25
        return self.risks_given(b[kept], history[2], landmark, horizon, cells) @ softmax(log_mass[kept])

    def draw_effects(self, history, landmark, n, rng):
        """Exact draws, by rejection."""
        mean, root = self._given_visits(history)
        b, t = mean + rng.standard_normal((n, self.q)) @ root.T, landmark * (np.arange(20) + 0.5) / 20
        return b[self.hazards(b, history[2], t).sum(axis=0).mean(axis=1) * landmark < rng.exponential(size=n)]

    def gain(self, history, landmark, visits, points=33):
        """EKL, summed over grids of b, of the future values and of the event time."""
        b, log_mass = self.effects(history, landmark)
        kept = log_mass > log_mass.max() - 16
        b, mass = b[kept], softmax(log_mass[kept])
        edges = np.union1d(np.linspace(landmark, self.end, 100), visits)
        outcome = np.hstack(list(self.cells(b, history[2], edges)))
        outcome = np.column_stack([outcome, np.maximum(1 - outcome.sum(axis=1), 1e-300)]) * mass[:, None]
        start = np.append(np.tile(edges[:-1], len(self.causes)), edges[-1])
        likelihood, total = np.ones((1, len(b))), 0.0
        for visit, following in zip(visits, [*visits[1:], np.inf]):
            m = self.marker(b, history[2], [visit])[:, 0]
            y = mass @ m + np.sqrt(mass @ (m - mass @ m) ** 2 + self.sigma**2) * np.linspace(-5, 5, points)
            likelihood = (likelihood[:, None] * norm.pdf(y[:, None], m, self.sigma) * (y[1] - y[0])).reshape(-1, len(b))
            joint = likelihood @ outcome[:, start >= visit] + 1e-300
            ratio = joint / joint.sum(axis=1, keepdims=True) / (joint.sum(axis=0) / joint.sum())
            total += (joint * np.log(ratio))[:, start[start >= visit] < following].sum()
        return total


def history_of(table, landmark):
    seen = table[table["time"] <= landmark]
    return seen["time"].to_numpy(), seen["y"].to_numpy(), table["x"].iloc[0]


def plain_draws(posterior, n):
    """The n evenly spaced draws that `draws=n` uses."""
    table = posterior.parameters()
    return [Plain(posterior, table.iloc[i * len(table) // n].to_dict()) for i in range(n)]
