"""The backbone's dimensions, which every head is built for."""

INPUT_SIDE = 224
"""Pictures are squashed to a square of this many pixels."""
GRID = 14
"""The patch tokens form a GRID x GRID square, row by row."""
BACKBONE_WIDTH = 768
TOKEN_WIDTH = 3 * BACKBONE_WIDTH
"""A patch token joins the outputs of blocks 4, 8 and 12."""
TEXT_LENGTH = 64
"""Texts are cut or padded to this many tokens."""
