"""`race`: tests rival hypotheses at once, on shared runs of their baseline."""
