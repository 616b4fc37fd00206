"""Input validation, array layout and other helpers that both models use."""
