"""Attributes that have no column: groups of rows that the inputs show, tied to the label."""
