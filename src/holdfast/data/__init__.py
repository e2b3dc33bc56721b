"""Training rows under a causal graph, and what a fold learns from their labels."""
