"""An output folder, on a disk or in a bucket."""
