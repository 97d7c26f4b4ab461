"""Job input to job result: routing and the tasks."""
