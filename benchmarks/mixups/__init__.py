"""Where a mixup helps, and what its recipe gives elsewhere."""
