"""Users' files to checked examples; splits and samples."""
