"""Spark DataFrames as blocks, passes over them, and scoring expressions."""
