"""A tree as text, rules, SQL, pictures, a report and PMML."""
