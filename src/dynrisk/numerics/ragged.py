"""Arrays whose rows belong to owners, such as patients, in rising order."""

import numpy as np


def ranks(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For owners with `counts` rows each: every row's owner, and its place among that owner's rows."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def rows_of(owner: np.ndarray, n_owners: int, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the `chosen` owners, in that order, and for each row its owner's place among the chosen."""
    counts = np.bincount(owner, minlength=n_owners)
    place, rank = ranks(counts[chosen])
    return (np.cumsum(counts) - counts)[chosen][place] + rank, place
