"""Lowered IR to LLVM through llvmlite, with the run-time support that it needs."""
