"""Superposition, lDDT, DockQ, contacts, surface area and shape descriptors."""
