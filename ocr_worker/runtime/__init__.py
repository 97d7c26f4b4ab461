"""What any stage needs to run: child processes, gates, the event-loop thread and a job's own state."""
