"""Cores and progress bars for long work."""

import os
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def available_cores(cores: int | None = None) -> int:
    """`cores`, or else the limit that Snakemake or a cluster set in OMP_NUM_THREADS, or else all."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, cores or (int(limit) if limit.isdigit() else allowed or 1))


def progress_bar(what: str, show: bool = True, steps: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A bar on standard error that appears only once the work has taken two seconds."""
    return tqdm(steps, desc=what, delay=2, mininterval=1, leave=False, disable=not show, **options)
