"""Paper reproductions and the leakage audit: leaky by design, and isolated from training."""
