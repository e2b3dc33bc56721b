"""What only the two papers' experiments need."""
