"""Many documents: finding, planning, reading, storing and reporting them. Nothing here prints."""
