"""Alt text for a site: finding the pictures that lack it, describing them, and writing it into the pages."""
