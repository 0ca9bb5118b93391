"""The kinds of piece that `blame` searches among."""
