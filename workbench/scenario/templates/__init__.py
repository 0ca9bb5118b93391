"""Fills the {{names}} in prompts and graders."""
