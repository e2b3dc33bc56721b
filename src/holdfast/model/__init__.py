"""What is saved and predicts. Nothing here imports training code."""
