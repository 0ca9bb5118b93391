-- What format 3 changes. formats.py rewrites the JSON in these columns:
--   batch_record.result holds `doubts` and `stop_advice` as records, in place of sentences.
--   grade.fired holds pairs of a grader and a line that it printed, or null for the grader itself.

ALTER TABLE run ADD confirms INTEGER NOT NULL DEFAULT 0;  -- It is of its case's second stage.
ALTER TABLE run ADD held_back INTEGER NOT NULL DEFAULT 0; -- Its row is: see runs.py.

-- JSON: whether each check passed, by its name. See checks.py.
ALTER TABLE grade ADD passes TEXT NOT NULL DEFAULT '{}';

ALTER TABLE batch ADD together TEXT;  -- Shared by the batches of one `test` or `race` command.
UPDATE batch SET together = race;
