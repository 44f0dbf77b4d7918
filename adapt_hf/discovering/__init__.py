"""`discover`: which classes a pile of texts has, or which of them a trained model lacks."""
