"""From regions and graphs to a sentence: the vocabulary, the beam search and its constraints."""
