"""`analyze`: plan the task, fit, judge, and say what was found."""
