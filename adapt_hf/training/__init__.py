"""Arguments, trainers, collators and callbacks."""
