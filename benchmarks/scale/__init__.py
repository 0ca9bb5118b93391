"""Checks that costs stay flat as the work grows."""
