"""What the tests, the benchmark and the image check use in place of models, engines, platforms and documents."""
