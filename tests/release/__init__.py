"""Holds every commit to the releases from 5b44122 on: what they offered works, and what they stored opens and resumes.

These tests use public names only and allow additions. The releases wrote `fixtures/`, through `make.py`.
"""
