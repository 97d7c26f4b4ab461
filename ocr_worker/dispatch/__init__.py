"""One document as jobs, sent to an endpoint or to a worker in this process."""
