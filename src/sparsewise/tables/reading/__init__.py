"""From a file in any format to cells, and from those to values."""
