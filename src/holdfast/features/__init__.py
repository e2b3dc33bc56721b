"""Fitted column transforms, and the views of them that models read."""
