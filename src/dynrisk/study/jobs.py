"""The frame around every script."""

import os
import sys
from pathlib import Path
from typing import Any


def start(snakemake: Any) -> None:
    """Send all output to the job's log, and hold it to its threads.

    An error's last line still reaches the terminal, so that a user need not open the log to learn the cause.
    """
    from threadpoolctl import threadpool_limits

    terminal = os.fdopen(os.dup(2), "w")
    log = Path(snakemake.log[0]).open("w")  # noqa: SIM115  (it stays open until the job ends)
    for stream in (1, 2):
        os.dup2(log.fileno(), stream)

    def report(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        sys.__excepthook__(kind, error, trace)
        print(f"{snakemake.rule}: {kind.__name__}: {error}", file=terminal, flush=True)

    sys.excepthook = report
    os.environ["OMP_NUM_THREADS"] = str(snakemake.threads)  # read by our chains and folds, and by pyarrow
    # Sums must not depend on the number of threads. The variables hold a BLAS that is loaded later, such as SciPy's.
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threadpool_limits(1, "blas")
