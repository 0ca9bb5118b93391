"""Where the candidates of a search come from. No proposer is given a held-back row."""
