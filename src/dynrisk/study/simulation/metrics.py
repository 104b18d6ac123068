"""From one scenario's replicates to its summaries. A value is over `replicates` less `failures`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.errors import first_few
from dynrisk.simulation.scenarios import Scenario
from dynrisk.study.simulation.estimators import METHODS, NOT_RUN, SLIDES_METHODS
from dynrisk.study.simulation.replicates import SCORES, UNIT, Results

CELL = ["cause", "landmark", "horizon"]
KEYS = ["scenario", "method", *CELL]
BY_SUBJECT = ["relative_bias", "coverage", "interval_length"]
QUANTILES = {"p05": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
_RESAMPLES = 400


def _grid(**axes: Sequence[Any] | np.ndarray) -> pd.DataFrame:
    """A row for each element of an array with these axes."""
    return pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False)


def _boxes(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The quantiles of `value` that a boxplot needs."""
    groups = table.groupby(keys, sort=False)["value"]
    return pd.DataFrame({name: groups.quantile(share) for name, share in QUANTILES.items()})


def _means(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The mean of `value` over replicates. A NaN is a failure."""
    groups = table.assign(failed=table["value"].isna()).groupby(keys, sort=False)
    return groups.agg(
        value=("value", "mean"), mc_se=("value", "sem"), replicates=("failed", "size"), failures=("failed", "sum")
    )


@dataclass(frozen=True)
class Metrics:
    """The summaries of one scenario."""

    scenario: Scenario
    results: Results

    @property
    def _cell_axes(self) -> dict[str, Any]:
        protocol = self.scenario.protocol
        landmarks, horizons = (np.array(times, dtype=float) for times in (protocol.landmarks, protocol.horizons))
        return {"landmark": landmarks, "cause": self.scenario.truth.causes, "horizon": horizons}

    def _replicates(self) -> pd.DataFrame:
        """Each replicate's scores, NaN where the fit failed, save for msep_with_failures."""
        table = _grid(
            scenario=[self.scenario.name], replicate=self.results.replicate, method=METHODS, **self._cell_axes
        )
        flags, scores = self.results.flags.ravel(), self.results.scores.reshape(len(table), -1)
        table[list(SCORES)] = np.where((flags == "")[:, None], scores, np.nan)
        return table.assign(flag=flags, msep_with_failures=self.results.score("msep").ravel())[flags != NOT_RUN]

    def summary(self) -> pd.DataFrame:
        """scenario, method, cause, landmark, horizon, metric, value, mc_se, replicates, failures.

        The last three metrics are medians over subjects. Subjects share each replicate's fit, so the error of such
        a median is taken to be that of the mean, over replicates, of the score's typical value in a replicate.
        """
        metrics = ["msep", "msep_with_failures", "auc", "expected_auc"]
        if self.scenario.intervals:
            metrics += BY_SUBJECT
        long = self._replicates().melt(KEYS, metrics, "metric")
        table = _means(long[long["method"].isin(SLIDES_METHODS) | ~long["metric"].isin(BY_SUBJECT)], [*KEYS, "metric"])
        if self.scenario.intervals:
            medians = self.subject_boxes().set_index([*KEYS, "metric"])["median"]
            table.loc[medians.index, "value"] = medians
        return table.reset_index()

    def differences(self) -> pd.DataFrame:
        """The marginal joint estimator's score less each other method's, paired by replicate: mean and quantiles."""
        metrics = ["msep", "msep_with_failures", "expected_auc"]
        long = self._replicates().melt([*KEYS, "replicate"], metrics, "metric")
        joint = long["method"] == METHODS[0]
        paired = long[~joint].merge(long[joint].drop(columns="method"), on=["scenario", *CELL, "replicate", "metric"])
        paired["value"] = paired["value_y"] - paired["value_x"]
        keys = [*KEYS, "metric"]
        return _means(paired, keys).join(_boxes(paired, keys)).reset_index()

    def ranking(self) -> pd.DataFrame:
        """scenario, method, msep, ratio, mc_se, replicates: each method against the best, where all of them ran.

        `msep` is the geometric mean, over the first cause's cells, of the mean MSEP with failures. The error of its
        ratio to the lowest is by resampling replicates.
        """
        complete = (self.results.flags != NOT_RUN).all(axis=(1, 2, 3, 4))
        errors = np.ma.masked_invalid(self.results.score("msep")[complete, :, :, 0])

        def overall(replicates: np.ndarray) -> np.ndarray:
            return np.exp(np.ma.log(errors[replicates].mean(axis=0)).mean(axis=(1, 2))).filled(np.nan)

        n = len(errors)
        msep = pd.Series(overall(np.arange(n)))
        resampled = pd.DataFrame(map(overall, np.random.default_rng(0).integers(n, size=(_RESAMPLES, n))))
        spread = resampled.div(resampled[msep.fillna(np.inf).idxmin()], axis=0).std()
        table = _grid(scenario=[self.scenario.name], method=METHODS)
        return table.assign(msep=msep, ratio=msep / msep.min(), mc_se=spread, replicates=n)

    def subjects(self) -> pd.DataFrame:
        """Each validation subject's relative bias, coverage and mean interval length, over the sound fits."""
        results, axes = self.results, self._cell_axes
        rows = np.arange(results.totals.shape[1])
        table = _grid(
            scenario=[self.scenario.name], method=SLIDES_METHODS, row=rows, cause=axes["cause"], horizon=axes["horizon"]
        )
        sound = (results.flags == "").sum(axis=0)[: len(SLIDES_METHODS), results.landmark[rows], ..., None]
        error, coverage, length = (results.totals * UNIT / np.where(sound > 0, sound, np.nan)).reshape(-1, 3).T
        row, true = table.pop("row").to_numpy(), np.tile(results.true_risk[rows].ravel(), len(SLIDES_METHODS))
        table = table.assign(landmark=axes["landmark"][results.landmark[row]], id=results.subject[row], true_risk=true)
        table = table.assign(relative_bias=error / np.maximum(true, 1e-300), coverage=coverage, interval_length=length)
        return table[[*KEYS, "id", "true_risk", *BY_SUBJECT]]

    def subject_boxes(self) -> pd.DataFrame:
        """The quantiles over subjects of each column of `subjects`."""
        return _boxes(self.subjects().melt(KEYS, BY_SUBJECT, "metric"), [*KEYS, "metric"]).reset_index()

    def failures(self) -> pd.DataFrame:
        """Each cell's failed fits, by reason, with the first few replicates' numbers."""
        table = self._replicates().rename(columns={"flag": "reason"})
        groups = table[table["reason"] != ""].groupby([*KEYS, "reason"])["replicate"]
        counted = groups.agg(failures="size", examples=first_few).reset_index()
        return counted.assign(replicates=counted["method"].map(table.groupby("method")["replicate"].nunique()))

    def counts(self, published: Mapping[str, Any] | None) -> pd.DataFrame:
        """The mean numbers at risk and of events, beside the `published` ones (see `Published`)."""
        axes, results = self._cell_axes, self.results
        shared: dict[str, Any] = {"scenario": [self.scenario.name], "replicate": results.replicate}
        at_risk = _grid(**shared, landmark=axes["landmark"], count=["at risk"], horizon=[0.0])
        events = _grid(**shared, **axes).rename(columns={"cause": "count"})
        long = pd.concat([at_risk.assign(value=results.at_risk.ravel()), events.assign(value=results.events.ravel())])
        table = _means(long, ["scenario", "count", "landmark", "horizon"]).drop(columns="failures").reset_index()
        known = {}
        for place, landmark in enumerate(published["landmarks"] if published else ()):
            assert published
            known["at risk", landmark, 0] = published["at_risk"][place]
            for cause, rows in published["events"].items():
                known |= {(cause, landmark, w): count for w, count in zip(published["horizons"], rows[place])}
        table["slides"] = [known.get(key, np.nan) for key in zip(table["count"], table["landmark"], table["horizon"])]
        table["difference"] = table["value"] - table["slides"]
        return table.rename(columns={"value": "mean"}).assign(horizon=table["horizon"].where(table["horizon"] > 0))
