"""Moves, loans and destruction points."""
