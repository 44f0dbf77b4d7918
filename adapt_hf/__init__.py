"""Few-shot fine-tuning for Hugging Face models."""
