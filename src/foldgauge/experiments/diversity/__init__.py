"""Population diversity measures in differential evolution."""
