"""The bundled table and its data card."""
