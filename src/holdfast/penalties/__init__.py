"""Conditional independence penalties on logits."""
