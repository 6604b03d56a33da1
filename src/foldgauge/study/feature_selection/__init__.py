"""Feature weighting and selection."""
