"""Few-shot fine-tuning for Hugging Face models. Importing the package registers its models with the Auto classes."""

import lazy_loader

from .importing import install_hooks

# The names in __init__.pyi are imported on first use, so that the command line starts without torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
install_hooks()
