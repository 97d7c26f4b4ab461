"""Stand-ins and generated inputs, for the tests and the benchmark."""
