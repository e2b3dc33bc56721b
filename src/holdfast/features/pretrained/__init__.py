"""Pretrained text and image models from Hugging Face, and the cache of their embeddings."""
