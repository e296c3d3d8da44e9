"""Models, subjects and the pure rules. Nothing here does I/O."""
