"""Reads other tools' files: logged requests, and promptdiff's scenarios."""
