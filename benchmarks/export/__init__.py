"""Exports beside their sources and beside SetFit."""
