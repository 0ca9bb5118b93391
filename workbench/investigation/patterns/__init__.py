"""`patterns`: what sets a batch's failing runs apart, with no model and no cost."""
