"""Parsers for PDB and mmCIF text, archives, and adapters for other structure libraries."""
