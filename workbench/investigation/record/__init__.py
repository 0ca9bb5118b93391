"""`workbench record`: runs a program behind the gateway, and writes its calls to a log."""
