"""Widgets draw what they are given. They read no file and no store."""
