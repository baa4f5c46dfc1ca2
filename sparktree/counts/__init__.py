"""Blocks of rows, kernels, impurities and bounds: arrays in, arrays out."""
