"""The fitted tree, routing and the stored format."""
