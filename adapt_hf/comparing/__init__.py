"""`compare`: methods on the same splits and seeds, a verdict on each, and a report."""
