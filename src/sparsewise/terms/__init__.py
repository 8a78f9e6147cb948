"""What makes variables of a table's columns: one file for each kind of term, and `TableEncoder`."""
