"""Labelled rows and their predictions in; scores, intervals and a report out. None of it imports torch."""
