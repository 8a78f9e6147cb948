"""Choose a fixed number of genes that tell classes apart, and judge that choice in folds."""
