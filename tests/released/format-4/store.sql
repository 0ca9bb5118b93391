BEGIN TRANSACTION;
CREATE TABLE answer (question TEXT PRIMARY KEY, reply TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE arm_version (
    batch INTEGER NOT NULL REFERENCES batch,
    arm TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (batch, arm)
);
INSERT INTO "arm_version" VALUES(1,'baseline','{"digest":"cca939f117f9","settings":{"runner":"command","max_run_usd":"0.01","system":"base.md","files":"reply.sh","command":"sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""},"prompts":{"system":"fecef222d7732bb717f79edf"},"prompt_files":["base.md"],"sources":["guard.toml","base.md","reply.sh"],"cases":{"no-apology":{"rows":"088fda8b1903","graders":"4b7ffc25ccea","held_back":{}}},"diff":"","diff_from":"","diff_withheld":"","may_change_unseen":false}');
INSERT INTO "arm_version" VALUES(1,'proposed','{"digest":"fb8bd318b465","settings":{"runner":"command","max_run_usd":"0.01","system":"base.md, guard.md","files":"reply.sh","command":"sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""},"prompts":{"system":"859f191079acfc4b08ed05d2"},"prompt_files":["base.md","guard.md"],"sources":["guard.toml","base.md","guard.md","reply.sh"],"cases":{"no-apology":{"rows":"088fda8b1903","graders":"4b7ffc25ccea","held_back":{}}},"diff":"","diff_from":"","diff_withheld":"","may_change_unseen":false}');
INSERT INTO "arm_version" VALUES(2,'baseline','{"digest":"cca939f117f9","settings":{"runner":"command","max_run_usd":"0.01","system":"base.md","files":"reply.sh","command":"sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""},"prompts":{"system":"fecef222d7732bb717f79edf"},"prompt_files":["base.md"],"sources":["guard.toml","base.md","reply.sh"],"cases":{"no-apology":{"rows":"088fda8b1903","graders":"4b7ffc25ccea","held_back":{}}},"diff":"","diff_from":"cca939f117f9","diff_withheld":"","may_change_unseen":false}');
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
INSERT INTO "batch" VALUES(1,'f8968b3ec9f5','test','guard.toml','guard.toml','guard.toml','H1','{"runs": null, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "reuse_baseline": false, "flags": null, "fast": false, "fresh": false}','','f9a01180c082-76707511695e','',1.79873471520448160176e+09,1.79873471521475338939e+09,1.79873471613102507596e+09,'decided',NULL,'','{}',0,1,80000000000,0,0,0,8,24,'{}','{"receipts": null, "promptdiff": null}',0,1,'A guard stops it',NULL,'{"runs": {"reply.sh": "01b6cd8cc4c4"}, "grading": {}, "read": {}, "written": []}',8.9884662628173828125e-01,0,NULL,'7e7601e55564');
INSERT INTO "batch" VALUES(2,'a3e953962f75','measure','guard.toml','guard.toml','guard.toml',NULL,'{"runs": 10, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "reuse_baseline": false, "flags": null, "fast": false, "fresh": false}','','f9a01180c082-76707511695e','',1.79873471810692381854e+09,1.79873471811642384526e+09,1.79873471819973826412e+09,'budget',NULL,'','{}',0,1,50000000000,0,0,0,5,15,'{"arm": "baseline"}','{"receipts": null, "promptdiff": null}',0,1,NULL,NULL,'{"runs": {"reply.sh": "01b6cd8cc4c4"}, "grading": {}, "read": {}, "written": []}',6.15146160125732421875e-02,0,NULL,NULL);
CREATE TABLE batch_record (
    batch INTEGER PRIMARY KEY REFERENCES batch,
    design TEXT NOT NULL,
    files TEXT NOT NULL,                -- A digest per file.
    result TEXT NOT NULL DEFAULT '{}',
    details TEXT NOT NULL DEFAULT '{}'  -- What only its procedure finds.
);
INSERT INTO "batch_record" VALUES(1,'{"mode": "test", "arms": ["baseline", "proposed"], "cases": [{"name": "no-apology", "kind": "target", "input": "3d3b1f967158", "graders": "dbe9c91f7e42", "runs": null, "rows": null, "effect": null, "metric": null, "defect_rate": null, "min_pass": null, "has_fixed_replies": false, "drop_in_passes": null, "guard_pairs": 0, "rules_out_halving": true, "least_pairs": 0, "warms_up": false, "group": null, "named_after_its_text": false, "in_a_prompt": false, "carried": null, "only_gathers": false, "units": null, "side": "all", "shown_before": [], "contest": "10978ae25e65", "try_number": 1, "held_back_use": 0, "on_stored": false, "share": 1.0, "confirm_share": null, "confirming": false, "pairs": null, "holds_for": null}], "runs": 30, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": [], "rivals": 1, "share": 1.0, "groups": [], "seed": 155720226892954, "kept_from": null, "rules": 2, "only_arm": null, "grid": {}, "cell_settings": {}, "cell_prices": {}}','{"base.md": "828ce7666316", "guard.md": "d019cab80cea", "guard.toml": "f58dfbf86edc", "reply.sh": "01b6cd8cc4c4"}','{"decisions": {"no-apology": {"verdict": "better", "reason": null, "counts": {"baseline": [0, 4], "proposed": [4, 4]}, "seen": 4, "soonest": 0, "room": 0, "justified": true, "skipped": 0, "wealth": null, "likely": 0, "rows": null, "measured": null, "drop_ruled_out": null, "screening": null}}, "groups": {}, "broad_drop": false, "status": "supported", "beaten_by": null, "broad_drop_metric": null, "fisher_p": {"no-apology": 0.02857142857}, "runs_left": [0, 0], "stop_advice": {"text": "Stopped after 8 runs of at most 60, because the hypothesis was settled.", "next_step": null, "to_commit": null}, "doubts": [{"kind": "identical_replies", "text": "An arm gave the same reply every time in `no-apology`. That is usual for a short answer, but if a cache gave it, the verdict rests on one run.", "voids": false, "case": "no-apology", "next_step": null, "to_commit": null}]}','{}');
INSERT INTO "batch_record" VALUES(2,'{"mode": "measure", "arms": ["baseline"], "cases": [{"name": "no-apology", "kind": "target", "input": "19253ea29cb4", "graders": "dbe9c91f7e42", "runs": null, "rows": null, "effect": null, "metric": null, "defect_rate": null, "min_pass": null, "has_fixed_replies": false, "drop_in_passes": null, "guard_pairs": 0, "rules_out_halving": false, "least_pairs": 0, "warms_up": false, "group": null, "named_after_its_text": false, "in_a_prompt": false, "carried": null, "only_gathers": false, "units": null, "side": "all", "shown_before": [], "contest": "", "try_number": 1, "held_back_use": 0, "on_stored": false, "share": 1.0, "confirm_share": null, "confirming": false, "pairs": null, "holds_for": null}], "runs": 10, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": [], "rivals": 1, "share": 1.0, "groups": [], "seed": 265985231773586, "kept_from": null, "rules": 2, "only_arm": null, "grid": {}, "cell_settings": {}, "cell_prices": {}}','{"base.md": "828ce7666316", "guard.md": "d019cab80cea", "guard.toml": "f58dfbf86edc", "reply.sh": "01b6cd8cc4c4"}','{"decisions": {"no-apology": {"verdict": null, "reason": null, "counts": {}, "seen": 0, "soonest": 0, "room": 0, "justified": true, "skipped": 0, "wealth": null, "likely": 0, "rows": null, "measured": null, "drop_ruled_out": null, "screening": null}}, "groups": {}, "broad_drop": false, "status": null, "beaten_by": null, "broad_drop_metric": null, "fisher_p": {}, "runs_left": [5, 5], "stop_advice": {"text": "Stopped at the cap: $0.00 of $0.13 is left, and the next call may cost $0.01. Finishing takes 5 more runs, about $0.05.", "next_step": {"action": "topup", "sentence": "To go on: {how}.", "subject": "guard.toml", "usd": "0.05", "runs": null, "arm": null, "also": null}, "to_commit": null}, "doubts": [{"kind": "identical_replies", "text": "All 5 replies of the baseline arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0.", "voids": false, "case": null, "next_step": null, "to_commit": null}]}','{}');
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
INSERT INTO "call" VALUES(1,1,1,'run',1.79873471532666420929e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(2,1,2,'run',1.79873471534001207346e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(3,1,3,'run',1.79873471535092973707e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(4,1,4,'run',1.7987347153606925011e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(5,1,5,'run',1.79873471537007379537e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(6,1,6,'run',1.79873471537954068184e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(7,1,7,'run',1.79873471538878893852e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(8,1,8,'run',1.79873471539882016185e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(9,2,9,'run',1.79873471811941146843e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(10,2,10,'run',1.79873471813338756562e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(11,2,11,'run',1.79873471814375519755e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(12,2,12,'run',1.79873471815389728541e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(13,2,13,'run',1.79873471816397762293e+09,0,10000000000,10000000000,1);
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
INSERT INTO "grade" VALUES(1,1,1,'no-apology','dbe9c91f7e42',1.79873471533770060539e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(2,1,2,'no-apology','dbe9c91f7e42',1.7987347153480763435e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(3,1,3,'no-apology','dbe9c91f7e42',1.79873471535852074622e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(4,1,4,'no-apology','dbe9c91f7e42',1.79873471536786365505e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(5,1,5,'no-apology','dbe9c91f7e42',1.79873471537748622897e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(6,1,6,'no-apology','dbe9c91f7e42',1.79873471538669681547e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(7,1,7,'no-apology','dbe9c91f7e42',1.79873471539646244054e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(8,1,8,'no-apology','dbe9c91f7e42',1.79873471540605974197e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(9,2,9,'no-apology','dbe9c91f7e42',1.79873471813071870799e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(10,2,10,'no-apology','dbe9c91f7e42',1.79873471814157819752e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(11,2,11,'no-apology','dbe9c91f7e42',1.79873471815181064609e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(12,2,12,'no-apology','dbe9c91f7e42',1.79873471816190290449e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
INSERT INTO "grade" VALUES(13,2,13,'no-apology','dbe9c91f7e42',1.79873471817193365104e+09,'fail',0.0,NULL,'[["sorry", null]]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "expected": null, "given": null, "only_in_form": false, "score": null, "weight": 1.0, "parts": [], "in_other_form": false}]',NULL,'{}');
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
INSERT INTO "run" VALUES(1,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',3,1.79873471532649826997e+09,8.06522999846492893993e-03,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(2,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',6,1.79873471533992671965e+09,5.86722600201028399169e-03,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(3,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',9,1.7987347153508765697e+09,5.53380000201286748051e-03,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(4,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',12,1.79873471536063647266e+09,5.3823460002604406327e-03,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(5,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',15,1.79873471536999416349e+09,5.44763899961253628134e-03,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(6,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',18,1.79873471537947034835e+09,0.00534948600034113,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(7,1,'baseline','3d3b1f967158','10978ae25e65',NULL,'graded',21,1.79873471538874101643e+09,5.63781600067159160971e-03,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(8,1,'proposed','3d3b1f967158','e884bf9d588b',NULL,'graded',24,1.79873471539874386785e+09,0.0053190779981378,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(9,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',3,1.79873471811924242973e+09,8.32780100245145149528e-03,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(10,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',6,1.7987347181333265305e+09,6.15273199946386739611e-03,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(11,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',9,1.79873471814369535444e+09,6.09839999742689542472e-03,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(12,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',12,1.79873471815383720396e+09,5.96564100123941898345e-03,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0,0,0);
INSERT INTO "run" VALUES(13,2,'baseline','19253ea29cb4','10978ae25e65',NULL,'graded',15,1.79873471816391611094e+09,6.09750799776520580053e-03,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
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
PRAGMA user_version = 4;
PRAGMA journal_mode = WAL;
