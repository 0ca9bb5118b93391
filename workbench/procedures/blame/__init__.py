"""`blame`: finds the pieces of a prompt that make two arms differ."""
