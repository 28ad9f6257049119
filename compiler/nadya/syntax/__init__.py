"""Text to items, and an item's text to an immutable tree."""
