"""Tables to checked rows of words and tags."""
