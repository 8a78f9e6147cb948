"""Rows, columns and their names: `Dataset`, and the checks of input."""
