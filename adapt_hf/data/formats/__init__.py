"""Files to tables: one module for each format or labelling tool."""
