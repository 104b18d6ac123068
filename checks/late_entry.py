"""Late entry with a strong association: our risks, and the bias of merely starting each hazard at entry."""

import itertools

import numpy as np
import pandas as pd
from joint import repeated
from joint.worlds import marginal_risks
from scipy.optimize import minimize
from scipy.special import exprel, logsumexp

world = repeated.WORLDS["late entry"]
visits, subjects = world.tables(200, seed=1000)
subjects = subjects.query("start < 4 < stop").head(20)
visits = visits[visits.id.isin(subjects.id) & (visits.time <= 4)]
true = marginal_risks(world, visits, subjects, 4, 2)[0]
fits = (world.model().fit(world.draw(300, seed), progress=False) for seed in range(100))
risks = pd.concat(fit.predict(visits.merge(subjects[["id", "x"]]), 4, 2, draws=400).assign(true=true) for fit in fits)
bias = (risks.risk - risks.true).groupby(risks.id).mean()
print(f"20 patients' risks from year 4 to 6, mean {true.mean():.3f}, over 100 cohorts of 300:")
print(f"mean bias {bias.mean():.4f}, largest {bias.abs().max():.4f}")
print(f"coverage {risks.true.between(risks.lower, risks.upper).mean():.3f}", flush=True)

visits, subjects = world.tables(5000, seed=0)
whose, design = pd.Index(subjects.id).get_indexer(visits.id), np.column_stack([np.ones(len(visits)), visits.time])
columns = np.column_stack([design, visits.y0])
products = np.zeros((len(subjects), 3, 3))
np.add.at(products, whose, columns[:, :, None] * columns[:, None])
x, start, stop, died = (np.c_[c] for c in (subjects.x, subjects.start, subjects.stop, subjects.status == "death"))
nodes, weights = np.polynomial.hermite_e.hermegauss(5)
nodes, log_weights = np.array(list(itertools.product(nodes, nodes))).T, np.log(np.outer(weights, weights)).ravel()


def loss_from_entry(theta):
    """Minus the mean log-likelihood, if all entrants had effects from N(0, D) and no hazard before their entry."""
    beta, variance, (log_rate, gamma, alpha) = theta[:2], np.exp(2 * theta[2]), theta[6:]
    root = np.array([[np.exp(theta[3]), 0], [theta[4], np.exp(theta[5])]])
    prior = np.linalg.inv(root @ root.T)
    precision, linear = prior + products[:, :2, :2] / variance, prior @ beta + products[:, :2, 2] / variance
    covariance = np.linalg.inv(precision)
    mean = covariance @ linear[..., None]
    squares = products[:, 2, 2] / variance + beta @ prior @ beta - (linear * mean[..., 0]).sum(axis=1)
    log_marker = -(squares + np.log(np.linalg.det(precision))) / 2 - products[:, 0, 0] * theta[2] - theta[3] - theta[5]
    level, slope = (mean + np.linalg.cholesky(covariance) @ nodes).transpose(1, 0, 2)
    at_zero, rise = log_rate + gamma * x + alpha * level, alpha * slope
    cumulative = np.exp(at_zero + rise * start) * (stop - start) * exprel(rise * (stop - start))
    return -np.mean(log_marker + logsumexp(log_weights + died * (at_zero + rise * stop) - cumulative, axis=1))


naive = minimize(loss_from_entry, [0.2, 0.1, -0.9, 0, 0.05, -2, -2.8, 0.4, 1.2], options={"gtol": 1e-4})
theta = naive.x
root = np.array([[np.exp(theta[3]), 0], [theta[4], np.exp(theta[5])]])
table = repeated.beside_truth(world.model().fit(world.cohort(visits, subjects), progress=False), world.truth())
from_entry = [*theta[:2], np.exp(theta[2]), *(root @ root.T)[np.tril_indices(2)], *theta[7:]]
print("One cohort of 5,000.", naive.message)
print(table[["true", "estimate", "se"]].assign(from_entry=from_entry).round(4).to_string())
