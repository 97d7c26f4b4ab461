"""What each release answered. `python -m tests.golden CHECKOUT RELEASE` records the answers of the code in a folder."""
