"""The tables and figures of docs/results.md and docs/sources.md, one module each."""
