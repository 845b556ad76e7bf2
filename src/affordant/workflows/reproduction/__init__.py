"""`affordant.reproduce`: each paper's tables, as plans of training runs."""
