"""Rubin's rules, against the formulas worked by hand."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from joint import examples
from scipy import stats

import dynrisk as dr


@pytest.fixture(scope="module")
def imputed(small_cohort):
    (visits, subjects), rng = examples.tables(small_cohort), np.random.default_rng(1)
    filled = (subjects.x.where(subjects.id % 3 > 0, rng.normal(size=len(subjects))) for _ in range(4))
    return [examples.cohort_of(visits, subjects.assign(x=x)) for x in filled]


@pytest.fixture(scope="module")
def fits(imputed):
    return [examples.model().fit(cohort) for cohort in imputed]


def test_the_summary_follows_rubins_rules(fits):
    estimates, variances = (np.array([fit.summary()[name] for fit in fits]) for name in ("estimate", "se"))
    within, between = (variances**2).mean(axis=0), 1.25 * estimates.var(axis=0, ddof=1)
    df, summary = 3 * (1 + within / between) ** 2, dr.pool(fits).summary()
    np.testing.assert_allclose(summary[["estimate", "se", "df"]].T, [estimates.mean(0), np.sqrt(within + between), df])
    upper = stats.t.ppf(0.975, df, summary.estimate, summary.se)
    np.testing.assert_allclose(summary.upper[summary.part != "variance"], upper[summary.part != "variance"])
    assert (summary.set_index("term").lower[["sigma", "D[1, 1]", "D[2, 2]"]] > 0).all()


def test_a_risk_and_its_limits_follow_rubins_rules(fits, tmp_path):
    dr.pool(fits).save(tmp_path / "pooled")
    pooled, patient = dr.load(tmp_path / "pooled"), examples.patient(x=2.0)
    *each, found = (np.log(fit.predict(patient, 2, 1)[["risk", "lower", "upper"]].iloc[0]) for fit in [*fits, pooled])
    risk, lower, upper = np.transpose(each)
    width = np.sqrt(np.mean((upper - lower) ** 2) + 3.92**2 * 1.25 * risk.var(ddof=1))
    # A log risk is only nearly linear in the parameters.
    assert found.risk == pytest.approx(risk.mean(), abs=0.02)
    assert found.upper - found.lower == pytest.approx(width, rel=0.05)


def test_the_sign_of_a_root_does_not_matter(fits):
    fit, signs = fits[1], np.ones(len(fits[1].theta))
    signs[fit.structure.trajectory.blocks.root] = [-1, -1, 1]
    flipped = replace(fit, theta=signs * fit.theta, root=signs[:, None] * fit.root)
    tables = [dr.pool([fits[0], other]).predict(examples.patient(), 2, 1) for other in (fit, flipped)]
    np.testing.assert_allclose(*(table[["risk", "lower", "upper"]] for table in tables))


def test_posteriors_pool_their_draws(imputed):
    posteriors = [examples.model(1).sample(cohort) for cohort in imputed[:2]]
    *each, found = (fit.predict(examples.patient(), 2, 1).risk.item() for fit in [*posteriors, dr.pool(posteriors)])
    assert found == pytest.approx(np.mean(each), rel=0.03)  # it uses half of each one's thousand draws
    assert dr.hazard_ratios(dr.pool(posteriors), imputed[0]).per_sd.notna().all()


def test_what_cannot_be_pooled_is_refused(imputed, fits):
    stated = examples.model(hazard="~ ns(x, knots=[0], bounds=[-3, 3])")
    assert dr.pool(stated.fit(cohort) for cohort in imputed[:2]).converged
    fewer = imputed[1].subset(imputed[1].ids > 3)
    for given, message in (
        (fits[0], "from 2 to"),
        ([fits[0], stated.fit(imputed[1])], "one model"),
        ([fits[0], examples.model().fit(fewer)], "same patients"),
        ([examples.model(hazard="~ center(x)").fit(cohort) for cohort in imputed[:2]], r"center\(x\)"),
    ):
        with pytest.raises(dr.InputError, match=message):
            dr.pool(given)


def test_the_manual_runs_and_prints_what_it_gives(tmp_path, monkeypatch):
    page, names = (Path(__file__).parents[2] / "docs" / "checks.md").read_text(), {}
    monkeypatch.chdir(tmp_path)
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    effect = names["effect"].query("cause == 'death' and level == 1")[["time", "risk", "difference", "lower", "upper"]]
    printed = re.findall(r"^\| (\d) years? \| (\S+) \| (\S+) \((\S+) to (\S+)\) \|$", page, re.MULTILINE)
    np.testing.assert_allclose(effect, np.array(printed, dtype=float), atol=0.002)  # the last digit
    assert (names["pooled"].summary().query("term == 'log_chol'").missing_information > 0.01).all()
    assert dr.load("pooled.dynrisk").converged
