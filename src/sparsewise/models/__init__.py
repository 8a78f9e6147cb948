"""The model of a table, its predictions, and model files with their migrations."""
