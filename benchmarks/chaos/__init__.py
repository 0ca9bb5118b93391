"""Tries to break the three promises: with kills, a failing server, and files that change."""
