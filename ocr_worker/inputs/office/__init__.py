"""Office files to PDF, with what they store and not what today would give."""
