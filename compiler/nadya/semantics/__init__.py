"""Names, types and instances: from a tree to IR."""
