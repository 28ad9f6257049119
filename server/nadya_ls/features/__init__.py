"""The requests that the worker answers. Each turns LSP's parameters into a call of `nadya.ide`, and its result back."""
