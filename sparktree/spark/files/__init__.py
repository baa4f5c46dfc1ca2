"""Read the DATA of a command, and write its predictions."""
