"""What a release answered. `python -m tests.golden CHECKOUT` records the answers of the code in that folder."""
