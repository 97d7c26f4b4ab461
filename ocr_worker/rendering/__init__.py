"""PDF and image files to upright pixels, crops, ink and text layers."""
