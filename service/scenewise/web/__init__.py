"""The web page. It runs in the browser and uses the HTTP API."""
