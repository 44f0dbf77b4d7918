"""Tables to checked rows of texts and sentence pairs."""
