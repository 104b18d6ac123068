"""The vector arithmetic and the quadrature rules beneath every kernel."""

from math import exp

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dynrisk.kernels.lanes import WIDTH, as_lanes, pack, unpack
from dynrisk.numerics.rules import legendre


@numba.njit
def exponentiate(values):
    lanes = as_lanes(values)
    for i in range(len(lanes)):
        lanes[i] = exp(lanes[i])


def test_the_vector_exponential_is_accurate_and_saturates():
    x = np.concatenate([np.linspace(-150, 150, 100 * WIDTH - 4), [-np.inf, np.inf, -1e9, np.nan]]).reshape(-1, WIDTH)
    exponentiate(found := x.copy())
    np.testing.assert_allclose(found, np.exp(x.clip(-150, 150)), rtol=4e-13)  # the series' first omitted term


@given(st.integers(1, 70), st.integers(0, 3))
def test_packing_loses_nothing(n, width):
    rows = np.arange(n * width, dtype=float).reshape(n, width)
    np.testing.assert_array_equal(unpack(pack(rows))[:n], rows)


@given(st.integers(1, 6))
def test_the_integration_matrix_is_exact_for_polynomials(n):
    nodes, weights, integrator = legendre(n)
    np.testing.assert_allclose(integrator @ (weights * n * nodes ** (n - 1)), nodes**n, atol=1e-11)  # rounding
