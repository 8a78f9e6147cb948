"""`analyze`: the options, the sources, the checks, and the one pipeline that joins them."""
