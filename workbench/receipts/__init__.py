"""Receipts: a file per case that ties its verdict to the exact prompt files that earned it."""
