"""How a build ends when its options or its tools are at fault, and not the program's text."""


class Refusal(Exception):
    """Its text says what to do."""
