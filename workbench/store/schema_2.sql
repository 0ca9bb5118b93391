-- What format 2 adds to format 1. formats.py moves the data that belongs in the new columns.

ALTER TABLE batch ADD parameters TEXT NOT NULL DEFAULT '{}';  -- JSON: its procedure's own.
ALTER TABLE batch ADD exports TEXT NOT NULL DEFAULT '{}';     -- JSON: the files to write at its end.
ALTER TABLE batch ADD own_budget INTEGER NOT NULL DEFAULT 0;  -- It has a whole budget to itself.
ALTER TABLE batch ADD in_notebook INTEGER NOT NULL DEFAULT 0; -- Its finding is owed to a notebook.
ALTER TABLE batch ADD claim TEXT;                             -- Of its hypothesis, as it began.
ALTER TABLE batch ADD race TEXT;                              -- Shared by batches that share runs.
ALTER TABLE batch ADD scripts TEXT NOT NULL DEFAULT '{}';     -- JSON: those that its commands name.
ALTER TABLE batch ADD seconds REAL NOT NULL DEFAULT 0;        -- Spent on runs, up to its last end.
UPDATE batch SET seconds = coalesce(ended - started, 0);
-- A regrade sets aside the grades up to this id, and notes the stop that the batch had before.
ALTER TABLE batch ADD grades_after INTEGER NOT NULL DEFAULT 0;
ALTER TABLE batch ADD stop_before_regrade TEXT;

-- What grows with a batch's cases, all of it JSON. SQLite rewrites a whole row to change one
-- column, and every call changes the batch's totals, so these lie apart from those.
CREATE TABLE batch_record (
    batch INTEGER PRIMARY KEY REFERENCES batch,
    design TEXT NOT NULL,
    files TEXT NOT NULL,                -- A digest per file.
    result TEXT NOT NULL DEFAULT '{}',
    details TEXT NOT NULL DEFAULT '{}'  -- What only its procedure finds.
);
INSERT INTO batch_record (batch, design, files, result) SELECT id, design, files, result FROM batch;
-- They are left empty, since SQLite drops a column only from version 3.35.
UPDATE batch SET design = '', files = '', result = '{}';
ALTER TABLE batch RENAME design TO unused_design;
ALTER TABLE batch RENAME files TO unused_files;
ALTER TABLE batch RENAME result TO unused_result;

-- A long text that many requests hold, such as a system prompt, is kept once.
-- `cuts` is JSON: for each part that was cut out of `body`, its place and its digest in `text`.
CREATE TABLE text (digest TEXT PRIMARY KEY, body TEXT NOT NULL, cuts TEXT NOT NULL);
ALTER TABLE request ADD system TEXT REFERENCES text;
ALTER TABLE request ADD cuts TEXT NOT NULL DEFAULT '[]';

-- The rows that a batch has run, of each `dataset` and `cases_file`.
CREATE TABLE input_row (
    batch INTEGER NOT NULL REFERENCES batch,
    input TEXT NOT NULL,
    number INTEGER NOT NULL,            -- In its dataset; 0 for a row that is a case of its own.
    case_name TEXT NOT NULL,
    name TEXT NOT NULL,
    text TEXT NOT NULL,                 -- The cells that the prompts use.
    expected TEXT,
    cells TEXT NOT NULL,                -- JSON
    PRIMARY KEY (batch, input, number, case_name)
);
-- Its error, such as a bad key, would have met any arm, so it is no evidence against this one.
ALTER TABLE run ADD excused INTEGER NOT NULL DEFAULT 0;
ALTER TABLE run ADD row INTEGER;        -- In a dataset, the number of its input_row.
ALTER TABLE run ADD place INTEGER;      -- Runs of a dataset with the same place are a pair.

ALTER TABLE run ADD refused INTEGER NOT NULL DEFAULT 0;  -- The provider marked it as a refusal.

CREATE INDEX run_by_origin ON run (origin) WHERE origin IS NOT NULL;
ALTER TABLE grade ADD value REAL;       -- Of the case's `metric`.

-- The model calls inside a run that made several. A run of one call is its own step.
CREATE TABLE step (
    id INTEGER PRIMARY KEY,             -- Rises in the order in which steps were started.
    run INTEGER NOT NULL REFERENCES run,
    call INTEGER REFERENCES call,       -- NULL if it was answered from a recording.
    api TEXT NOT NULL,
    request TEXT NOT NULL,              -- JSON: see texts.py.
    seconds REAL,                       -- NULL until it ends.
    reply TEXT NOT NULL DEFAULT '',
    details TEXT NOT NULL DEFAULT '{}', -- JSON: its tool calls, tokens and so on.
    response TEXT                       -- JSON: see texts.py.
);
CREATE INDEX step_by_run ON step (run);
