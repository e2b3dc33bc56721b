"""Label kinds, metrics, their intervals, and their tables by group."""
