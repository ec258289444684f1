"""One module for each `kind` that the configuration can name."""
