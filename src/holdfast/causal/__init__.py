"""The causal graph, and the constraints and weights that follow from it."""
