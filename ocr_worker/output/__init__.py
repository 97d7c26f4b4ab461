"""A result as it is sent and stored: its schema, its pieces in a stream, and the upgrade of stored ones."""
