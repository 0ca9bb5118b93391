"""Takes a batch from an order to a finding: starts, resumes or regrades it."""
