"""A run over many documents: its plan, its reading, its estimate and its shards."""
