"""The machine code through which Python calls any function, by the plans of nadya/native/plans.py."""
