"""The model calls inside a run: what one holds, how it reads, and the file that records them."""
