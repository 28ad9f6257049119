"""Follows integers, extents and conditions through a function, as constants and symbols."""
