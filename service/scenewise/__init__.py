"""The scenewise service: its command line, HTTP API, web page and photo collections."""
