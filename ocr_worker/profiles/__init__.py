"""All that differs by model. Each module here that defines `PROFILE` is one kind of model."""
