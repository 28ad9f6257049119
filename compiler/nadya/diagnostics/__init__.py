"""What can be wrong with a program, and how it is shown."""
