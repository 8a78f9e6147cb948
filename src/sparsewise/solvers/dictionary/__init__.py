"""Sparse coding: alternate between the codes and the atoms."""
