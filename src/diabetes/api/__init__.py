"""The Python interface: `evaluate`, `compare_results`, their results and notebook display."""
