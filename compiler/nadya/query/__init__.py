"""Memoised queries, revisions and cancellation. Knows nothing of Nadya."""
