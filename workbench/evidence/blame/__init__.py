"""The search of `blame`: from outcomes to the next mix of pieces to run."""
