"""`gate`: tests the two sides of a change, from git and GitHub."""
