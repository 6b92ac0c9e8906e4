"""Training and adapting the rolling network."""
