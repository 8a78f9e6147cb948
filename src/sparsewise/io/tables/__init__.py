"""From cells to a table that is ready to fit: roles and triage."""
