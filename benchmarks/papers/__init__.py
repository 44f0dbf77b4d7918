"""The experiments of ADAPT and CIAug. See README.md."""
