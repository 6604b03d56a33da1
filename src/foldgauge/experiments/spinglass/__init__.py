"""Ground states of ±1 spin glasses."""
