"""A model's way to other people: the files that are published, the card, and the push."""
