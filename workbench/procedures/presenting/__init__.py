"""What presenters share: the base class, and the ways to tell of cases, arms and rows."""
