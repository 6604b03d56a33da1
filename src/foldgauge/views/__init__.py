"""Displays scored models in a notebook, a standalone HTML report or the web page."""

from foldgauge.views.plots import plot_ranking, plot_residues
from foldgauge.views.reviews import Review, review

__all__ = ["Review", "plot_ranking", "plot_residues", "review"]
