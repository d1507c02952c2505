"""Text in pictures: where it is likely, what it says, and how a caption quotes it."""
