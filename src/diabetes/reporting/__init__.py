"""Reports of training runs, validations, updates and comparisons, and their renderers."""
