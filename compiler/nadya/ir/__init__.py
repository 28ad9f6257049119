"""The typed, structured intermediate representation, and what every pass over it shares."""
