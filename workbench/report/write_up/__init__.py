"""The report of an investigation, as one list of parts that Markdown and HTML both draw."""
