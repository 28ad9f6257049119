"""Help with writing: completion, signatures and quick fixes."""
