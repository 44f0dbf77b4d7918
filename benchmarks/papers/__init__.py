"""The experiments of ADAPT and CIAug. See docs/papers.md."""
