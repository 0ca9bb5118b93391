"""What every package needs: errors, money, limits, secrets, and reading text."""
