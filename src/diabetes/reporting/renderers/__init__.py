"""Rendering a report's blocks as terminal text, HTML, JSON, CSV, Excel and Word files."""
