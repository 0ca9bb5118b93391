"""The gateway: a server on loopback through which a program's model calls are capped and stored."""
