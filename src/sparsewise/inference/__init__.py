"""How sure a selection is: the permutation test and stability."""
