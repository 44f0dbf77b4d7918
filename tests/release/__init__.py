"""Holds every later commit to release 5b44122: what it offered keeps working, and what it stored opens and resumes.

These tests use public names only and allow additions. The release wrote `fixtures/`, through `make.py`.
"""
