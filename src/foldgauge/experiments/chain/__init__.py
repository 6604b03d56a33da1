"""Off-lattice chain folding with the general optimisers."""
