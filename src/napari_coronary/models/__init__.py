"""Models: a detector (image to score) plus a threshold (score to mask)."""
