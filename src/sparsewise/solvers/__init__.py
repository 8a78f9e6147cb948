"""Exact tracers, the grid solver, proximal Newton, ADMM, and sums on Dask."""
