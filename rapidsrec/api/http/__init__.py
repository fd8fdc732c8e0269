"""The HTTP server of `rapidsrec serve`: a thin layer over `Model`."""
