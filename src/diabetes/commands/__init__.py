"""The commands' logic: each computes a result, renders its report, and passes it to tracking."""
