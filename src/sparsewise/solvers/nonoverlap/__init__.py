"""Proximal gradient and Newton steps, for several responses under any `Penalty`."""
