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
, parameters TEXT NOT NULL DEFAULT '{}', exports TEXT NOT NULL DEFAULT '{}', own_budget INTEGER NOT NULL DEFAULT 0, in_notebook INTEGER NOT NULL DEFAULT 0, claim TEXT, race TEXT, scripts TEXT NOT NULL DEFAULT '{}', seconds REAL NOT NULL DEFAULT 0, grades_after INTEGER NOT NULL DEFAULT 0, stop_before_regrade TEXT, together TEXT);
INSERT INTO "batch" VALUES(1,'320fda68dacd','test','guard.toml','guard.toml','guard.toml','H1','{"runs": null, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "reuse_baseline": false, "flags": null, "fast": false}','','f9a01180c082-76707511695e','',1.79872905478451228147e+09,1.7987290548062679768e+09,1.79872905783836603164e+09,'decided',NULL,'','{}',0,1,80000000000,0,0,0,8,24,'{}','{"receipts": null, "promptdiff": null}',0,1,'A guard stops it',NULL,'{"runs": {"reply.sh": "01b6cd8cc4c4"}, "grading": {}}',2.988086700439453125e+00,0,NULL,'06f236fe256a');
INSERT INTO "batch" VALUES(2,'d69fdfe76107','measure','guard.toml','guard.toml','guard.toml',NULL,'{"runs": 10, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "reuse_baseline": false, "flags": null, "fast": false}','','f9a01180c082-76707511695e','',1.7987290622478563785e+09,1.79872906225645089149e+09,1.79872906258200120923e+09,'budget',NULL,'','{}',0,1,50000000000,0,0,0,5,15,'{"arm": "baseline"}','{"receipts": null, "promptdiff": null}',0,1,NULL,NULL,'{"runs": {"reply.sh": "01b6cd8cc4c4"}, "grading": {}}',2.71153926849365234375e-01,0,NULL,NULL);
CREATE TABLE batch_record (
    batch INTEGER PRIMARY KEY REFERENCES batch,
    design TEXT NOT NULL,
    files TEXT NOT NULL,                -- A digest per file.
    result TEXT NOT NULL DEFAULT '{}',
    details TEXT NOT NULL DEFAULT '{}'  -- What only its procedure finds.
);
INSERT INTO "batch_record" VALUES(1,'{"mode": "test", "arms": ["baseline", "proposed"], "cases": [{"name": "no-apology", "kind": "target", "input": "3d3b1f967158", "graders": "dbe9c91f7e42", "runs": null, "rows": null, "effect": null, "metric": null, "defect_rate": null, "drop_in_passes": null, "guard_pairs": 0, "rules_out_halving": true, "least_pairs": 0, "warms_up": false, "group": null, "named_after_its_text": false, "carried": null, "only_gathers": false, "units": null, "side": "all", "shown_before": [], "contest": "10978ae25e65", "try_number": 1, "held_back_use": 0, "on_stored": false, "share": 1.0, "confirm_share": null, "confirming": false}], "runs": 30, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": [], "rivals": 1, "share": 1.0, "groups": [], "seed": 268336597150301, "kept_from": null, "rules": 2}','{"base.md": "828ce7666316", "guard.md": "d019cab80cea", "guard.toml": "f58dfbf86edc", "reply.sh": "01b6cd8cc4c4"}','{"decisions": {"no-apology": {"verdict": "better", "reason": null, "counts": {"baseline": [0, 4], "proposed": [4, 4]}, "seen": 4, "soonest": 0, "room": 0, "justified": true, "skipped": 0, "wealth": null, "likely": 0, "rows": null, "measured": null, "drop_ruled_out": null, "screening": null}}, "groups": {}, "broad_drop": false, "status": "supported", "beaten_by": null, "broad_drop_metric": null, "fisher_p": {"no-apology": 0.02857142857}, "runs_left": [0, 0], "stop_advice": {"text": "Stopped after 8 runs of at most 60, because the hypothesis was settled.", "next_step": null, "to_commit": null}, "doubts": [{"kind": "identical_replies", "text": "An arm gave the same reply every time in `no-apology`. That is usual for a short answer, but if a cache gave it, the verdict rests on one run.", "voids": false, "case": "no-apology", "next_step": null, "to_commit": null}]}','{}');
INSERT INTO "batch_record" VALUES(2,'{"mode": "measure", "arms": ["baseline"], "cases": [{"name": "no-apology", "kind": "target", "input": "19253ea29cb4", "graders": "dbe9c91f7e42", "runs": null, "rows": null, "effect": null, "metric": null, "defect_rate": null, "drop_in_passes": null, "guard_pairs": 0, "rules_out_halving": false, "least_pairs": 0, "warms_up": false, "group": null, "named_after_its_text": false, "carried": null, "only_gathers": false, "units": null, "side": "all", "shown_before": [], "contest": "", "try_number": 1, "held_back_use": 0, "on_stored": false, "share": 1.0, "confirm_share": null, "confirming": false}], "runs": 10, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": [], "rivals": 1, "share": 1.0, "groups": [], "seed": 90996851180694, "kept_from": null, "rules": 2}','{"base.md": "828ce7666316", "guard.md": "d019cab80cea", "guard.toml": "f58dfbf86edc", "reply.sh": "01b6cd8cc4c4"}','{"decisions": {"no-apology": {"verdict": null, "reason": null, "counts": {}, "seen": 0, "soonest": 0, "room": 0, "justified": true, "skipped": 0, "wealth": null, "likely": 0, "rows": null, "measured": null, "drop_ruled_out": null, "screening": null}}, "groups": {}, "broad_drop": false, "status": null, "beaten_by": null, "broad_drop_metric": null, "fisher_p": {}, "runs_left": [5, 5], "stop_advice": {"text": "Stopped at the cap: $0.00 of $0.13 is left, and the next call may cost $0.01. Finishing takes 5 more runs, about $0.05.", "next_step": {"action": "topup", "sentence": "To go on: {how}.", "subject": "guard.toml", "usd": "0.05", "runs": null, "arm": null, "also": null}, "to_commit": null}, "doubts": [{"kind": "identical_replies", "text": "All 5 replies of the baseline arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0.", "voids": false, "case": null, "next_step": null, "to_commit": null}]}','{}');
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
INSERT INTO "call" VALUES(1,1,1,'run',1.79872905540670919416e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(2,1,2,'run',1.79872905548894333836e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(3,1,3,'run',1.79872905554342746737e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(4,1,4,'run',1.79872905560718202586e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(5,1,5,'run',1.79872905567152929304e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(6,1,6,'run',1.79872905574654388428e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(7,1,7,'run',1.79872905580715417863e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(8,1,8,'run',1.79872905587112903594e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(9,2,9,'run',1.7987290622647283077e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(10,2,10,'run',1798729062.32117,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(11,2,11,'run',1.79872906235563731198e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(12,2,12,'run',1.79872906240687274932e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(13,2,13,'run',1.79872906247308349605e+09,0,10000000000,10000000000,1);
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
, value REAL, passes TEXT NOT NULL DEFAULT '{}');
INSERT INTO "grade" VALUES(1,1,1,'no-apology','dbe9c91f7e42',1.79872905546884250642e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(2,1,2,'no-apology','dbe9c91f7e42',1.79872905552206468582e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(3,1,3,'no-apology','dbe9c91f7e42',1.79872905559289646146e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(4,1,4,'no-apology','dbe9c91f7e42',1.79872905565597033497e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(5,1,5,'no-apology','dbe9c91f7e42',1.79872905572386646271e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(6,1,6,'no-apology','dbe9c91f7e42',1.79872905579145836831e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(7,1,7,'no-apology','dbe9c91f7e42',1.79872905584375905986e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(8,1,8,'no-apology','dbe9c91f7e42',1.79872905593507409092e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(9,2,9,'no-apology','dbe9c91f7e42',1.79872906231151866909e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(10,2,10,'no-apology','dbe9c91f7e42',1.79872906234897089001e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(11,2,11,'no-apology','dbe9c91f7e42',1.79872906238769936565e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(12,2,12,'no-apology','dbe9c91f7e42',1798729062.45629,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(13,2,13,'no-apology','dbe9c91f7e42',1.79872906250809454914e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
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
INSERT INTO "request" VALUES('10978ae25e65','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/project/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is my order?"}], "images": []}','fecef222d7732bb717f79edf','[]');
INSERT INTO "request" VALUES('e884bf9d588b','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/project/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is my order?"}], "images": []}','859f191079acfc4b08ed05d2','[]');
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
, excused INTEGER NOT NULL DEFAULT 0, row INTEGER, place INTEGER, refused INTEGER NOT NULL DEFAULT 0, confirms INTEGER NOT NULL DEFAULT 0, held_back INTEGER NOT NULL DEFAULT 0);
INSERT INTO "run" VALUES(1,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',3,1.79872905540656399725e+09,5.27053779987909365445e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(2,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',6,1.79872905548888134953e+09,2.23168939992319792509e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(3,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',9,1.79872905554336452488e+09,4.15597900027933064848e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(4,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',12,1.79872905560711741444e+09,4.66019780033093411475e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(5,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',15,1.79872905567146492006e+09,4.0422918002150254324e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(6,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',18,1.79872905574646759028e+09,3.34212929992645513266e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(7,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',21,1.79872905580708909037e+09,2.4503075001121032983e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(8,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',24,1.79872905587106657028e+09,4.92500260006636381149e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(9,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',3,1.79872906226459169389e+09,3.885134999654837884e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(10,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',6,1.798729062321113348e+09,1.84026999995694495737e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(11,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',9,1.79872906235557937625e+09,0.0292889219999779,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(12,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',12,1.79872906240681886677e+09,3.7469326998689211905e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(13,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',15,1.7987290624730222225e+09,2.79633360005391295999e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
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
PRAGMA user_version = 3;
PRAGMA journal_mode = WAL;
