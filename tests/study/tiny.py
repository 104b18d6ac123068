"""Write the tiny study into a new folder: `python tiny.py FOLDER`, then `snakemake --configfile tiny.yaml` there.

Its cohort is a user's own two files, whose ids and categories look like formulas and markup.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from dynrisk import cli


def write_study(folder: Path, n: int = 120) -> None:
    assert cli.main(["init", str(folder)]) == 0
    shutil.copy(Path(__file__).with_suffix(".yaml"), folder)
    rng = np.random.default_rng(1)
    level = rng.normal(size=n)
    ends = np.column_stack([rng.uniform(3, 6, n), rng.exponential(7 * np.exp(-0.7 * level)), rng.exponential(9, n)])
    patients = pd.DataFrame(
        {
            "patient": [rf"=A{i}<i>$\oops$" for i in range(n)],
            "ward": rng.choice(["+north", r"<u>south$\oops$"], n),
            "follow_up": ends.min(axis=1),
            "outcome": np.array(["alive", "died", "moved"])[ends.argmin(axis=1)],
        }
    )
    row, years = np.nonzero(np.arange(6) < patients.follow_up.to_numpy()[:, None])
    crp = np.exp(level[row] + 0.1 * years + rng.normal(0, 0.3, len(row)))
    visits = pd.DataFrame({"patient": patients.patient.to_numpy()[row], "years": years, "crp": crp})
    patients.to_csv(folder / "patients.csv", index=False)
    visits.to_csv(folder / "visits.csv", index=False)


if __name__ == "__main__":
    write_study(Path(sys.argv[1]))
