"""Linear models and MLPs, trained many at a time."""
