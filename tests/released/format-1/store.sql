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
INSERT INTO "batch" VALUES(1,'7262deceefaa','test','guard.toml','guard.toml','guard.toml','H1','{"runs": null, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "arm": "baseline", "reuse_baseline": false, "own_budget": false, "source": {}}','{"mode": "test", "arms": ["baseline", "proposed"], "cases": [{"name": "no-apology", "kind": "target", "input": "3d3b1f967158", "graders": "dbe9c91f7e42", "runs": null}], "runs": 30, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": []}','f9a01180c082-76707511695e','{"base.md": "828ce7666316", "guard.md": "d019cab80cea", "guard.toml": "f58dfbf86edc", "reply.sh": "01b6cd8cc4c4"}',1.79822145082201504708e+09,1.79822145082522034647e+09,1.79822145444871187209e+09,'decided',NULL,'','{"decisions": {"no-apology": {"verdict": "better", "reason": null, "counts": {"baseline": [0, 4], "proposed": [4, 4]}, "seen": 4, "soonest": 0, "room": 0, "justified": true}}, "status": "supported", "fisher_p": {"no-apology": 0.02857142857}, "runs_left": [0, 0], "why_stopped": "Stopped after 8 runs of at most 60, because the hypothesis was settled.", "warnings": ["All 4 replies of the baseline arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0.", "All 4 replies of the proposed arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0."], "extra": {}}',0,1,80000000000,0,0,0,8,24);
INSERT INTO "batch" VALUES(2,'e930f6ba2770','measure','guard.toml','guard.toml','guard.toml',NULL,'{"runs": 10, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "arm": "baseline", "reuse_baseline": false, "own_budget": false, "source": {}}','{"mode": "measure", "arms": ["baseline"], "cases": [{"name": "no-apology", "kind": "target", "input": "19253ea29cb4", "graders": "dbe9c91f7e42", "runs": null}], "runs": 10, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": []}','f9a01180c082-76707511695e','{"base.md": "828ce7666316", "guard.md": "d019cab80cea", "guard.toml": "f58dfbf86edc", "reply.sh": "01b6cd8cc4c4"}',1.7982214583248324394e+09,1.798221458333309412e+09,1.79822145849007034306e+09,'budget',NULL,'','{"decisions": {"no-apology": {"verdict": null, "reason": null, "counts": {}, "seen": 0, "soonest": 0, "room": 0, "justified": true}}, "status": null, "fisher_p": {}, "runs_left": [5, 5], "why_stopped": "Stopped at the cap: $0.00 of $0.13 is left, and the next call may cost $0.01. Finishing takes 5 more runs, about $0.05. To go on: `workbench topup guard.toml 0.05 --resume`.", "warnings": ["All 5 replies of the baseline arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0."], "extra": {}}',0,1,50000000000,0,0,0,5,15);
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
INSERT INTO "call" VALUES(1,1,1,'run',1.79822145133034205439e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(2,1,2,'run',1.79822145139943671224e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(3,1,3,'run',1.79822145146016144747e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(4,1,4,'run',1.79822145151599955561e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(5,1,5,'run',1.79822145156933569905e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(6,1,6,'run',1.79822145162485146517e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(7,1,7,'run',1.79822145166532564161e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(8,1,8,'run',1.79822145170844483377e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(9,2,9,'run',1.79822145834833812712e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(10,2,10,'run',1.79822145837006902701e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(11,2,11,'run',1.79822145839473247525e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(12,2,12,'run',1.79822145841536593438e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(13,2,13,'run',1.79822145844421100611e+09,0,10000000000,10000000000,1);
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
INSERT INTO "grade" VALUES(1,1,1,'no-apology','dbe9c91f7e42',1.79822145138198685645e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(2,1,2,'no-apology','dbe9c91f7e42',1.79822145144487333294e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(3,1,3,'no-apology','dbe9c91f7e42',1.7982214515008056164e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(4,1,4,'no-apology','dbe9c91f7e42',1.79822145155881667135e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(5,1,5,'no-apology','dbe9c91f7e42',1.79822145161046910281e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(6,1,6,'no-apology','dbe9c91f7e42',1.79822145165720748897e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(7,1,7,'no-apology','dbe9c91f7e42',1.7982214516969585419e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(8,1,8,'no-apology','dbe9c91f7e42',1.79822145178000712389e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(9,2,9,'no-apology','dbe9c91f7e42',1798221458.36789,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(10,2,10,'no-apology','dbe9c91f7e42',1.79822145838870191573e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(11,2,11,'no-apology','dbe9c91f7e42',1.79822145841199374201e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(12,2,12,'no-apology','dbe9c91f7e42',1.79822145843754672999e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(13,2,13,'no-apology','dbe9c91f7e42',1.79822145845620155334e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
CREATE TABLE printed (
    id INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL REFERENCES batch,
    run INTEGER REFERENCES run,
    source TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE TABLE request (digest TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "request" VALUES('10978ae25e65','{"settings": {"runner": "command", "max_run_usd": "0.01", "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\"", "files": ["/investigation/reply.sh"]}, "system": "Be brief.", "turns": [{"role": "user", "content": "Where is my order?"}], "images": []}');
INSERT INTO "request" VALUES('e884bf9d588b','{"settings": {"runner": "command", "max_run_usd": "0.01", "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\"", "files": ["/investigation/reply.sh"]}, "system": "Be brief.\n\nNever apologise.", "turns": [{"role": "user", "content": "Where is my order?"}], "images": []}');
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
INSERT INTO "run" VALUES(1,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',3,1.79822145133019566532e+09,4.03905849998409394174e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(2,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',6,1.79822145139935255049e+09,3.80908110000746091827e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(3,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',9,1.79822145146010470393e+09,3.63402479997603222727e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(4,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',12,1.79822145151594686512e+09,3.19441530000403872691e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(5,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',15,1.79822145156927371023e+09,3.31401969997386913746e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(6,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',18,1.79822145162478780745e+09,3.00038449995554401539e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(7,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',21,1.79822145166524815563e+09,2.4203384999964328017e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(8,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',24,1.79822145170838761322e+09,5.94065220002448768354e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(9,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',3,1.79822145834811878209e+09,1.70050950000586453825e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(10,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',6,1.79822145837001538272e+09,1.56626660000256379134e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(11,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',9,1.79822145839466857909e+09,1.5275130000190983992e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(12,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',12,1798221458.41531,1.31499529998109210282e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(13,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',15,1.79822145844414019591e+09,9.68578599986358312889e-03,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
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
COMMIT;
PRAGMA user_version = 1;
PRAGMA journal_mode = WAL;
