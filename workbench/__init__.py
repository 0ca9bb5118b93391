"""Workbench. Its public interface is the command and its files; these modules are internal."""

__version__ = "0.1.0"
