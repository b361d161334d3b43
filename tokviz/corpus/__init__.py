"""Read documents, and run a job over them."""
