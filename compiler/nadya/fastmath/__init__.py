"""Fast-math scopes: the table of rewrites, the rewriter, and two independent checks of what it did."""
