"""Guided reproduction compared with classic differential evolution."""
