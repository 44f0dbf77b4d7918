"""Folders and tables to checked rows of sound clips."""
