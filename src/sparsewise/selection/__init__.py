"""Choosing strengths: folds, scores, rules, the searches and their parallel runner."""
