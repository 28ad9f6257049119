"""The formatter. It settles indentation, spaces and blank lines, and leaves the breaking of lines to the author."""
