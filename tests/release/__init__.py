"""Holds every later commit to the releases since 5b44122: what they offered works, and what they stored opens and resumes.

These tests use public names only and allow additions. They wrote `fixtures/`, through `make.py`.
"""
