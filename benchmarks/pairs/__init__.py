"""Sentence pairs: the default, and the ways to read a pair that it chooses from."""
