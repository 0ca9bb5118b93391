"""The models that messages, forms, samples and the manual give as examples.

A test holds the samples and the manual to these, and checks that no shutdown is announced.
"""

EXAMPLE_MODEL = "gpt-6-luna"
LARGER_EXAMPLE_MODEL = "gpt-6-sol"
