"""Asking a model over HTTP, in any API that `wire` knows."""
