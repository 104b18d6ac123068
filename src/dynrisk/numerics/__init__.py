"""The optimiser, the sampler, splines and quadrature rules. Arrays only."""
