"""A user's module or pretrained encoders, trained one trial at a time."""
