"""The sections of reports, built as format-independent blocks from computed results."""
