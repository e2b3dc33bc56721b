"""Codes and cells, seeds, atomic files, progress and devices."""
