"""Best linear unbiased predictions of the marker's path, for many draws of a mixed model's parameters."""

from numpy import ndarray

from dynrisk.kernels.algebra import dot, inverse_root, solve
from dynrisk.kernels.integral import new_integral
from dynrisk.kernels.jit import kernel
from dynrisk.kernels.lanes import as_lanes
from dynrisk.kernels.patient import Blocks, Index, new_marker, set_marker


@kernel
def best_paths(data: Blocks, index: Index, thetas: ndarray, out: ndarray) -> None:
    """mean + effect inverse(P) r, into out (draws, K, blocks, WIDTH). With no hazard, the mode needs no search."""
    q = len(index.random)
    it, m = new_integral(q, 0), new_marker(data, index)
    for draw in range(len(thetas)):
        for block in range(out.shape[2]):
            set_marker(data, block, index, thetas[draw], m, it)
            inverse_root(it.precision, it.prior_root)
            solve(it.prior_root, it.linear)
            for k in range(len(m.mean)):
                as_lanes(out)[draw, k, block] = m.mean[k] + dot(m.effect[k], it.linear, q)
