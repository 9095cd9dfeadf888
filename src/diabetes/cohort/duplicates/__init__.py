"""Detection of related rows: ids, exact duplicates and near duplicates."""
