"""From cells to a numeric problem: roles, triage and encoding."""
