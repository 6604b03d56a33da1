"""The stages of the study: one module for each."""
