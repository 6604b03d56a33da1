"""Global optimisation of atomic clusters."""
