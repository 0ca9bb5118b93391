BEGIN TRANSACTION;
CREATE TABLE answer (question TEXT PRIMARY KEY, reply TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE batch (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,           -- The same in every clone, unlike the id.
    command TEXT NOT NULL,
    scenario TEXT NOT NULL,
    account TEXT NOT NULL,              -- Whose cap it spends: the scenario's, or its own.
    file TEXT NOT NULL,
    hypothesis TEXT,
    options TEXT NOT NULL,              -- JSON
    unused_design TEXT NOT NULL,               -- JSON
    fingerprint TEXT NOT NULL,
    unused_files TEXT NOT NULL,                -- JSON: a digest per file.
    created REAL NOT NULL,
    started REAL,
    ended REAL,
    stop TEXT,
    stop_requested TEXT,
    progress TEXT NOT NULL DEFAULT '',
    unused_result TEXT NOT NULL DEFAULT '{}',  -- JSON
    exploratory INTEGER NOT NULL DEFAULT 0,
    recorded INTEGER NOT NULL DEFAULT 0,
    -- Kept by the triggers below, so that a reservation never has to sum all calls.
    cost INTEGER NOT NULL DEFAULT 0,
    unconfirmed INTEGER NOT NULL DEFAULT 0,
    notional INTEGER NOT NULL DEFAULT 0,
    reserved INTEGER NOT NULL DEFAULT 0,
    runs INTEGER NOT NULL DEFAULT 0,
    changes INTEGER NOT NULL DEFAULT 0
, parameters TEXT NOT NULL DEFAULT '{}', exports TEXT NOT NULL DEFAULT '{}', own_budget INTEGER NOT NULL DEFAULT 0, in_notebook INTEGER NOT NULL DEFAULT 0, claim TEXT, race TEXT, scripts TEXT NOT NULL DEFAULT '{}', seconds REAL NOT NULL DEFAULT 0, grades_after INTEGER NOT NULL DEFAULT 0, stop_before_regrade TEXT);
INSERT INTO "batch" VALUES(1,'2e7eec110ab2','test','guard.toml','guard.toml','guard.toml','H1','{"runs": null, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "reuse_baseline": false, "flags": null, "fast": false}','','f9a01180c082-76707511695e','',1.79852530670997500417e+09,1.79852530671564626689e+09,1.79852530743427872651e+09,'decided',NULL,'','{}',0,1,80000000000,0,0,0,8,24,'{}','{"receipts": null, "promptdiff": null}',0,1,'A guard stops it',NULL,'{"runs": {"reply.sh": "01b6cd8cc4c4"}, "grading": {}}',6.51530981063842773437e-01,0,NULL);
INSERT INTO "batch" VALUES(2,'6a34e84e818d','measure','guard.toml','guard.toml','guard.toml',NULL,'{"runs": 10, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "reuse_baseline": false, "flags": null, "fast": false}','','f9a01180c082-76707511695e','',1798525307.97036,1.79852530797682523726e+09,1.79852530816524815559e+09,'budget',NULL,'','{}',0,1,50000000000,0,0,0,5,15,'{"arm": "baseline"}','{"receipts": null, "promptdiff": null}',0,1,NULL,NULL,'{"runs": {"reply.sh": "01b6cd8cc4c4"}, "grading": {}}',1.72227382659912109375e-01,0,NULL);
CREATE TABLE batch_record (
    batch INTEGER PRIMARY KEY REFERENCES batch,
    design TEXT NOT NULL,
    files TEXT NOT NULL,                -- A digest per file.
    result TEXT NOT NULL DEFAULT '{}',
    details TEXT NOT NULL DEFAULT '{}'  -- What only its procedure finds.
);
INSERT INTO "batch_record" VALUES(1,'{"mode": "test", "arms": ["baseline", "proposed"], "cases": [{"name": "no-apology", "kind": "target", "input": "3d3b1f967158", "graders": "dbe9c91f7e42", "runs": null, "rows": null, "effect": null, "metric": null, "defect_rate": null, "group": null, "carried": null, "only_gathers": false}], "runs": 30, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": [], "rivals": 1, "groups": [], "seed": 256802790398022, "kept_from": null}','{"base.md": "828ce7666316", "guard.md": "d019cab80cea", "guard.toml": "f58dfbf86edc", "reply.sh": "01b6cd8cc4c4"}','{"decisions": {"no-apology": {"verdict": "better", "reason": null, "counts": {"baseline": [0, 4], "proposed": [4, 4]}, "seen": 4, "soonest": 0, "room": 0, "justified": true, "skipped": 0, "wealth": null, "likely": 0, "rows": null, "measured": null}}, "groups": {}, "broad_drop": false, "status": "supported", "beaten_by": null, "broad_drop_metric": null, "fisher_p": {"no-apology": 0.02857142857}, "runs_left": [0, 0], "why_stopped": "Stopped after 8 runs of at most 60, because the hypothesis was settled.", "warnings": ["All 4 replies of the baseline arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0.", "All 4 replies of the proposed arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0."]}','{}');
INSERT INTO "batch_record" VALUES(2,'{"mode": "measure", "arms": ["baseline"], "cases": [{"name": "no-apology", "kind": "target", "input": "19253ea29cb4", "graders": "dbe9c91f7e42", "runs": null, "rows": null, "effect": null, "metric": null, "defect_rate": null, "group": null, "carried": null, "only_gathers": false}], "runs": 10, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": [], "rivals": 1, "groups": [], "seed": 176340465064388, "kept_from": null}','{"base.md": "828ce7666316", "guard.md": "d019cab80cea", "guard.toml": "f58dfbf86edc", "reply.sh": "01b6cd8cc4c4"}','{"decisions": {"no-apology": {"verdict": null, "reason": null, "counts": {}, "seen": 0, "soonest": 0, "room": 0, "justified": true, "skipped": 0, "wealth": null, "likely": 0, "rows": null, "measured": null}}, "groups": {}, "broad_drop": false, "status": null, "beaten_by": null, "broad_drop_metric": null, "fisher_p": {}, "runs_left": [5, 5], "why_stopped": "Stopped at the cap: $0.00 of $0.13 is left, and the next call may cost $0.01. Finishing takes 5 more runs, about $0.05. To go on: `workbench topup guard.toml 0.05 --resume`.", "warnings": ["All 5 replies of the baseline arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0."]}','{}');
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
INSERT INTO "call" VALUES(1,1,1,'run',1.79852530708802294725e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(2,1,2,'run',1.79852530712053656578e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(3,1,3,'run',1.79852530714899683001e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(4,1,4,'run',1.79852530719142055513e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(5,1,5,'run',1.79852530723039817812e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(6,1,6,'run',1.79852530726757216458e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(7,1,7,'run',1.79852530729575324063e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(8,1,8,'run',1.79852530731335496895e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(9,2,9,'run',1.79852530797971415523e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(10,2,10,'run',1.79852530800452470784e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(11,2,11,'run',1.79852530803110194205e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(12,2,12,'run',1.79852530806534433365e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(13,2,13,'run',1.79852530809439516068e+09,0,10000000000,10000000000,1);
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
, value REAL);
INSERT INTO "grade" VALUES(1,1,1,'no-apology','dbe9c91f7e42',1.79852530711615180968e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(2,1,2,'no-apology','dbe9c91f7e42',1.79852530714579582219e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(3,1,3,'no-apology','dbe9c91f7e42',1.79852530718126821522e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(4,1,4,'no-apology','dbe9c91f7e42',1.79852530722483325005e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(5,1,5,'no-apology','dbe9c91f7e42',1.79852530726445388798e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(6,1,6,'no-apology','dbe9c91f7e42',1.79852530729175090788e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(7,1,7,'no-apology','dbe9c91f7e42',1.79852530730887961388e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(8,1,8,'no-apology','dbe9c91f7e42',1.79852530735437226294e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(9,2,9,'no-apology','dbe9c91f7e42',1.79852530800042724606e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(10,2,10,'no-apology','dbe9c91f7e42',1.79852530802798461911e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(11,2,11,'no-apology','dbe9c91f7e42',1.79852530805963420866e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(12,2,12,'no-apology','dbe9c91f7e42',1.79852530808696436884e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(13,2,13,'no-apology','dbe9c91f7e42',1.79852530812631177903e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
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
CREATE TABLE printed (
    id INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL REFERENCES batch,
    run INTEGER REFERENCES run,
    source TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE TABLE request (digest TEXT PRIMARY KEY, body TEXT NOT NULL, system TEXT REFERENCES text, cuts TEXT NOT NULL DEFAULT '[]') WITHOUT ROWID;
INSERT INTO "request" VALUES('10978ae25e65','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is my order?"}], "images": []}','fecef222d7732bb717f79edf','[]');
INSERT INTO "request" VALUES('e884bf9d588b','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is my order?"}], "images": []}','859f191079acfc4b08ed05d2','[]');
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
, excused INTEGER NOT NULL DEFAULT 0, row INTEGER, place INTEGER, refused INTEGER NOT NULL DEFAULT 0);
INSERT INTO "run" VALUES(1,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',3,1.79852530708783555028e+09,2.37186280000969418324e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(2,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',6,1.79852530712044644356e+09,1.89806460002728272229e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(3,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',9,1.79852530714890289312e+09,2.55977699998766183853e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(4,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',12,1.79852530719132018086e+09,2.95416839999234071001e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(5,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',15,1.79852530723029017446e+09,2.1838695000042207539e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(6,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',18,1.79852530726746630664e+09,1.77047529996343655511e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(7,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',21,1.79852530729564905162e+09,1.03993040002023917622e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(8,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',24,1.79852530731325340276e+09,3.02242569996451493352e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(9,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',3,1.79852530797939157486e+09,1.47697459997289115563e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(10,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',6,1.79852530800443029396e+09,2.10754780000570463016e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(11,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',9,1.79852530803101444247e+09,2.16937349996442208066e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(12,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',12,1.79852530806522750857e+09,1.83023500003400840796e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(13,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',15,1.79852530809425306323e+09,1.9903589999557880219e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
CREATE TABLE step (
    id INTEGER PRIMARY KEY,             -- Rises in the order in which steps were started.
    run INTEGER NOT NULL REFERENCES run,
    call INTEGER REFERENCES call,       -- NULL if it was answered from a recording.
    api TEXT NOT NULL,
    request TEXT NOT NULL,              -- JSON: see shared_json.py.
    seconds REAL,                       -- NULL until it ends.
    reply TEXT NOT NULL DEFAULT '',
    details TEXT NOT NULL DEFAULT '{}', -- JSON: its tool calls, tokens and so on.
    response TEXT                       -- JSON: see shared_json.py.
);
CREATE TABLE text (digest TEXT PRIMARY KEY, body TEXT NOT NULL, cuts TEXT NOT NULL);
INSERT INTO "text" VALUES('fecef222d7732bb717f79edf','"Be brief."','[]');
INSERT INTO "text" VALUES('859f191079acfc4b08ed05d2','"Be brief.\n\nNever apologise."','[]');
CREATE INDEX batch_by_account ON batch (account);
CREATE INDEX run_by_change ON run (batch, changed);
CREATE INDEX run_by_request ON run (request);
CREATE INDEX call_in_flight ON call (batch) WHERE cost IS NULL;
CREATE INDEX call_by_run ON call (run);
CREATE INDEX grade_by_batch ON grade (batch);
CREATE INDEX grade_by_run ON grade (run);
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
CREATE INDEX run_by_origin ON run (origin) WHERE origin IS NOT NULL;
CREATE INDEX step_by_run ON step (run);
COMMIT;
PRAGMA user_version = 2;
PRAGMA journal_mode = WAL;
