"""Spark ML estimators, their parameters and their models."""
