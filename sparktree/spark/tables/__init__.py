"""What commands do with a table: shape it, score it and judge a tree on it, in memory or on Spark."""
