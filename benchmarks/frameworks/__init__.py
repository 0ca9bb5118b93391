"""Agent frameworks behind the gateway, each used as its quick-start uses it."""
