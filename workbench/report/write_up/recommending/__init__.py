"""The answers that each kind of result supports. `decision` puts the first on a card."""
