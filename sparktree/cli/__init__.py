"""Arguments and configuration in, files out."""
