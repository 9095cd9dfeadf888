"""Detection of data leakage in a table: outcome proxies, and oversampling before the split."""
