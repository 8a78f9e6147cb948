"""The estimators whose classes, outputs or components get variables of their own."""
