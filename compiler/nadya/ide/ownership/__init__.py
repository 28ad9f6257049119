"""Ownership made visible: lifetimes, subviews, frees and copies."""
