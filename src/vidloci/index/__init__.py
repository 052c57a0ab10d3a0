"""What is computed once per video: embeddings and shot boundaries."""
