"""What a job can ask for: parse, extract, chat, locate and status."""
