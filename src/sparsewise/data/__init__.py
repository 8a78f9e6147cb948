"""Rows, columns and their names: `Dataset`, `TableEncoder` and the checks of input."""
