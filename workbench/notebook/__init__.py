"""The notebook: the question, hypotheses, notes, findings and top-ups."""
