"""A trained model on new rows: what has changed, how well it does, and what repairs it."""
