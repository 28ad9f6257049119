"""Kernels as explicit vector code."""
