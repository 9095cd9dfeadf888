"""Statistics of held-out predictions, as numbers and enumerations. Reporting words them."""
