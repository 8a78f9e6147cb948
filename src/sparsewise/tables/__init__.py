"""Reading files and frames, and giving each column its type and its role."""
