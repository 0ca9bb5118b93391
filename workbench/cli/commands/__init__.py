"""Each command's name, flags and help. What it does is imported only when it runs."""
