"""What a trained model leans on, found by changing its inputs and asking it again."""
