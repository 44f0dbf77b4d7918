"""What a trained model learns from a held-out run: its temperature, biases, thresholds and familiarity."""
