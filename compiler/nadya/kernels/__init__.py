"""Loop nests over affine indices, free of checks: how they are found, and how they are rearranged."""
