"""CSV, TSV and JSON Lines, read with Arrow on the driver or in tasks.

Spark's own readers replace bytes that do not decode, and turn a number column into text at the first
stray cell. Here a file is read twice as text: once to settle each column's type, once to convert it.
"""
