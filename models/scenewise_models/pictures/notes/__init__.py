"""What a picture file and its sidecars already say of it: words, a date and a position."""
