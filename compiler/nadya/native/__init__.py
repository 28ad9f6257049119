"""Caching, loading and calling machine code. A cached run imports nothing else of the compiler."""
