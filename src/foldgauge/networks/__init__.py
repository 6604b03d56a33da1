"""Neural networks: `layers` needs only NumPy, and `training` imports JAX."""
