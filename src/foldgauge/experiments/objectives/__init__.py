"""The optimisers compared on user-defined objectives."""
