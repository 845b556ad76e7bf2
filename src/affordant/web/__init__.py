"""The page and the HTTP API of `affordant serve`."""
