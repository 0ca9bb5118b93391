-- What format 4 changes.

-- What each arm of a batch was, and what it was scored on. `record` is JSON: see versions.py.
CREATE TABLE IF NOT EXISTS arm_version (
    batch INTEGER NOT NULL REFERENCES batch,
    arm TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (batch, arm)
);
