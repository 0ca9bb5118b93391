"""The kinds of value that a scenario's keys hold."""
