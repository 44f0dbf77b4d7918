"""What choosing rows with `suggest` is worth, and what a round costs."""
