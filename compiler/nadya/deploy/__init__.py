"""From checked files to what `nadya compile` writes: executables, libraries, objects, headers and listings."""
