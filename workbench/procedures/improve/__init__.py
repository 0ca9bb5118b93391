"""`improve`: proposes fixes, screens them on shown rows, and confirms one on held-back rows."""
