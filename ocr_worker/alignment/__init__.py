"""Lining a region's words up with its ink, by their widths. Widths are in ems: multiples of the font's size."""
