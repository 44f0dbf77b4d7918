"""All that differs between texts, tagged sentences and speech: one module a task, behind `Task`."""

import lazy_loader

# The table is imported on first use, so that scoring an export needs no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
