"""Training algorithms, each a record of parts that declares what it needs."""
