"""What a compiled file has in the place of a Python host: entry points with the C ABI, and their run-time support."""
