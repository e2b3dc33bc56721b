"""Weighted and group metrics, with intervals."""
