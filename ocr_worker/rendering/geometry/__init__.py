"""Where a region's lines and marks of ink are. Everything here runs in the pool's processes."""
