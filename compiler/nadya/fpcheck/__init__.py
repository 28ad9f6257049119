"""`nadya fpcheck`: how accurate and how fast the scopes of one function are, and whether its results are allowed."""
