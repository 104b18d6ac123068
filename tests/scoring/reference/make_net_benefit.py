"""Writes net_benefit.csv beside it. The committed one came from dcurves 1.1.7, which dynrisk does not depend on.

That package has no competing risks, so both causes count as the event.
"""

from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent

if __name__ == "__main__":
    import dcurves

    patients, tables = pd.read_csv(HERE / "patients.csv"), []
    for times in "exact", "tied":
        at_risk = patients[patients[times] > 1].assign(event=lambda table: 1 * (table.status > 0))
        options = {"thresholds": [0.05, 0.1, 0.2, 0.3, 0.5], "time": 4, "time_to_outcome_col": times}
        curves = dcurves.dca(at_risk, "event", ["good", "poor"], **options)
        tables.append(curves.assign(times=times)[["times", "model", "threshold", "net_benefit"]])
    pd.concat(tables).to_csv(HERE / "net_benefit.csv", index=False)
