"""The extract task: a document to JSON that fits a schema, with evidence for each value."""
