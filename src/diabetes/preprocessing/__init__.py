"""Pipeline steps that precede the model: encoding, resampling and feature selection."""
