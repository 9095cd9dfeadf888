"""Reading a file into a `Table`, with one module for each file format."""
