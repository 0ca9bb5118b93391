"""SQLite: batches, runs, grades, the ledger and live output. Every view reads only this."""
