"""Editor features, as plain data over the queries."""
