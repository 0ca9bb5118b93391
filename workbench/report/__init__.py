"""Results as sentences, tables and JSON."""
