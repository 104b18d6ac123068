"""Long work: its cores, its pieces and its progress bar."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")
_share: ContextVar[int | None] = ContextVar("share of the cores", default=None)


def available_cores(cores: int | None = None) -> int:
    """`cores`, or this task's share, or the limit that Snakemake or a cluster set in OMP_NUM_THREADS, or all."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, cores or _share.get() or (int(limit) if limit.isdigit() else allowed or 1))


def progress_bar(what: str, show: bool = True, steps: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A bar on standard error that appears only once the work has taken two seconds."""
    return tqdm(steps, desc=what, delay=2, mininterval=1, leave=False, disable=not show, **options)


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], cores: int | None = None, title: str = ""
) -> list[Result]:
    """`map` on several cores, for work that is mostly in the kernels. An interrupt drops what has not started.

    The items share out the cores, so work that itself calls this function starts no more threads than there are.
    With a `title` there is a progress bar.
    """
    cores, context = available_cores(cores), copy_context()
    threads = max(min(cores, len(items)), 1)
    context.run(_share.set, cores // threads)

    def task(item: Item) -> Result:
        return context.copy().run(work, item)

    def collect(results: Iterable[Result]) -> list[Result]:
        return list(progress_bar(title, steps=results, total=len(items)) if title and len(items) > 1 else results)

    if threads == 1:
        return collect(map(task, items))
    pool = ThreadPoolExecutor(threads)
    try:
        return collect(pool.map(task, items))
    finally:
        pool.shutdown(cancel_futures=True)


def groups(n: int, most: int) -> list[np.ndarray]:
    """The positions below n, in equal runs of at most `most`. They bound memory, and are what threads share out."""
    return np.array_split(np.arange(n), max(-(-n // most), 1))
