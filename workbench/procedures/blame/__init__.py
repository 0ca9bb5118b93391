"""`blame`: finds the pieces that bring a defect or a difference. Each kind of piece has a file."""
