"""Predicts a row's whole distribution from its nearest training rows.

`embedding` maps rows to a learned space, `context` and `pairs` compute features of each row's
neighbours, and `network` weights them. `training` fits these with JAX, which prediction omits.

A constant that cites no source was tuned on validation rows within the training rows of TabArena's
first split of the CASP table. Stored models rely on the constants of those four modules, so a
change there needs a new model format.
"""
