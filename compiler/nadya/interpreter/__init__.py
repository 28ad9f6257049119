"""Runs checked IR on NumPy: compile-time code, and the reference for everything that is compiled."""
