"""The L1 regressors and classifiers."""
