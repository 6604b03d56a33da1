"""Energy landscapes: one package for each search problem and its solvers."""
