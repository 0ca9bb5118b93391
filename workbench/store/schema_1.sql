-- The tables of format 1, on which every store is built: schema_2.sql then adds to them.
-- Amounts are whole picodollars; times are Unix seconds; JSON columns say so.

CREATE TABLE batch (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,           -- The same in every clone, unlike the id.
    command TEXT NOT NULL,
    scenario TEXT NOT NULL,
    account TEXT NOT NULL,              -- Whose cap it spends: the scenario's, or its own.
    file TEXT NOT NULL,
    hypothesis TEXT,
    options TEXT NOT NULL,              -- JSON
    design TEXT NOT NULL,               -- JSON
    fingerprint TEXT NOT NULL,
    files TEXT NOT NULL,                -- JSON: a digest per file.
    created REAL NOT NULL,
    started REAL,
    ended REAL,
    stop TEXT,
    stop_requested TEXT,
    progress TEXT NOT NULL DEFAULT '',
    result TEXT NOT NULL DEFAULT '{}',  -- JSON
    exploratory INTEGER NOT NULL DEFAULT 0,
    recorded INTEGER NOT NULL DEFAULT 0,
    -- Kept by the triggers below, so that a reservation never has to sum all calls.
    cost INTEGER NOT NULL DEFAULT 0,
    unconfirmed INTEGER NOT NULL DEFAULT 0,
    notional INTEGER NOT NULL DEFAULT 0,
    reserved INTEGER NOT NULL DEFAULT 0,
    runs INTEGER NOT NULL DEFAULT 0,
    changes INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX batch_by_account ON batch (account);

CREATE TABLE request (digest TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE run (
    id INTEGER PRIMARY KEY,             -- Rises in the order in which runs were started.
    batch INTEGER NOT NULL REFERENCES batch,
    arm TEXT NOT NULL,
    input TEXT NOT NULL,
    request TEXT NOT NULL REFERENCES request,
    origin INTEGER REFERENCES run,      -- Set on a copy of an earlier batch's run.
    state TEXT NOT NULL DEFAULT 'running',
    changed INTEGER NOT NULL DEFAULT 0, -- The batch's `changes` when the state was last set.
    started REAL NOT NULL,
    seconds REAL,
    cost INTEGER NOT NULL DEFAULT 0,
    cut INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    model TEXT,
    details TEXT NOT NULL DEFAULT '{}', -- JSON: tokens, transcript and changed files.
    reply TEXT NOT NULL DEFAULT ''      -- While running, the end of what has streamed so far.
);
CREATE INDEX run_by_change ON run (batch, changed);
CREATE INDEX run_by_request ON run (request);

CREATE TABLE call (
    id INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL REFERENCES batch,
    run INTEGER REFERENCES run,
    purpose TEXT NOT NULL,
    at REAL NOT NULL,
    notional INTEGER NOT NULL,
    reserved INTEGER NOT NULL,
    cost INTEGER,                       -- NULL while in flight.
    confirmed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX call_in_flight ON call (batch) WHERE cost IS NULL;
CREATE INDEX call_by_run ON call (run);

-- Never updated: a regrade adds rows, and the newest for a run and case counts.
CREATE TABLE grade (
    id INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL REFERENCES batch,
    run INTEGER NOT NULL REFERENCES run,
    case_name TEXT NOT NULL,
    graders TEXT NOT NULL,              -- Their digest.
    at REAL NOT NULL,
    outcome TEXT NOT NULL,
    score REAL NOT NULL,
    judged REAL,
    fired TEXT NOT NULL,                -- JSON
    checks TEXT NOT NULL                -- JSON: each grader's result.
);
CREATE INDEX grade_by_batch ON grade (batch);
CREATE INDEX grade_by_run ON grade (run);

-- A judge's verdicts, kept with their bill, so that no stop or regrade pays for one again.
CREATE TABLE answer (question TEXT PRIMARY KEY, reply TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE printed (
    id INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL REFERENCES batch,
    run INTEGER REFERENCES run,
    source TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX printed_by_batch ON printed (batch);
CREATE INDEX printed_by_run ON printed (run);

CREATE TRIGGER call_reserved AFTER INSERT ON call BEGIN
    UPDATE batch SET reserved = reserved + new.reserved WHERE id = new.batch;
END;

CREATE TRIGGER call_settled AFTER UPDATE OF cost ON call WHEN old.cost IS NULL BEGIN
    UPDATE batch SET
        reserved = reserved - new.reserved,
        cost = cost + new.cost,
        unconfirmed = unconfirmed + new.cost * (NOT new.confirmed),
        notional = notional + new.cost * new.notional
    WHERE id = new.batch;
    UPDATE run SET cost = cost + new.cost WHERE id = new.run AND new.purpose = 'run';
END;

CREATE TRIGGER run_started AFTER INSERT ON run BEGIN
    UPDATE batch SET runs = runs + (new.origin IS NULL) WHERE id = new.batch;
    UPDATE run SET state = new.state WHERE id = new.id;
END;

CREATE TRIGGER run_changed AFTER UPDATE OF state ON run BEGIN
    UPDATE batch SET changes = changes + 1 WHERE id = new.batch;
    UPDATE run SET changed = (SELECT changes FROM batch WHERE id = new.batch) WHERE id = new.id;
END;
