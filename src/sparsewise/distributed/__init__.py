"""Dask data: passes that reduce its rows to moments, or to a loss's gradients and Hessians.

Dask is an extra, so other packages import these modules only once they are given such data.
"""
