"""Policy: the grower, what C4.5 and CART each choose, and pruning."""
