"""Whether to trust a model: the audit before training, and the report after it."""
