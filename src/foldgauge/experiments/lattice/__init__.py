"""A genetic algorithm compared with Monte Carlo on HP lattice proteins."""
