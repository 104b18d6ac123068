"""Running NUTS and judging its chains. nutpie and ArviZ take seconds to import, so that happens here, on use."""

import itertools
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm


@cache
def arviz() -> Any:
    """The ArviZ module."""
    # Its notice of a coming release. `catch_warnings` would also silence the folds running on other threads.
    warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
    import arviz

    return arviz


def effective_size(draws: np.ndarray) -> float:
    """The bulk effective size of draws (chains, draws)."""
    return float(arviz().ess(draws))


def r_hat(draws: np.ndarray) -> float:
    """The rank-normalised split R-hat of draws (chains, draws)."""
    return float(arviz().rhat(draws))


class Chains(NamedTuple):
    """Draws (chains, draws, parameters), their log densities, and which transitions diverged."""

    draws: np.ndarray
    values: np.ndarray
    diverging: np.ndarray


def run_nuts(
    log_density: Callable[[np.ndarray], tuple[float, np.ndarray]],
    size: int,
    chains: int,
    draws: int,
    tune: int,
    acceptance: float,
    seed: int,
    cores: int,
    bar: tqdm,
) -> Chains:
    """Sample a density that is roughly standard normal. Chains start twice as dispersed as that."""
    arviz()
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    def make_recorder(*_: int) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
        count = itertools.count(1)

        def record(x: np.ndarray) -> dict[str, np.ndarray]:
            if next(count) % 50 == 0:
                bar.update(50)
            return {"x": x}

        return record

    model = from_pyfunc(
        size,
        lambda: log_density,
        make_recorder,
        [np.dtype(float)],
        [(size,)],
        ["x"],
        make_initial_point_fn=lambda seed: 2 * np.random.default_rng(seed).standard_normal(size),
    )
    bar.reset(chains * (tune + draws))
    trace = nutpie.sample(
        model,
        draws=draws,
        tune=tune,
        chains=chains,
        cores=cores,
        seed=seed,
        target_accept=acceptance,
        save_warmup=False,
        progress_bar=False,
    )
    result = Chains(
        *(a.to_numpy() for a in (trace.posterior["x"], trace.sample_stats["logp"], trace.sample_stats["diverging"]))
    )
    if result.values.shape != (chains, draws) or np.isnan(result.values).any():
        raise KeyboardInterrupt  # nutpie answers an interrupt with the draws so far
    return result
