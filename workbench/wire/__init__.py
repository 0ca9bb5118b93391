"""All that Workbench knows about the providers' APIs: a file for each, listed in `table.py`."""
