"""The Nadya language server."""
