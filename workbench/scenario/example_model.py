"""The model that messages, forms, samples and the manual give as an example.

A test holds the samples and the manual to it, and checks that no shutdown is announced.
"""

EXAMPLE_MODEL = "gpt-6-luna"
