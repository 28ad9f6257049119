"""Nadya functions as Python functions."""
