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
INSERT INTO "batch" VALUES(1,'465d22b09237','race','guard.toml','guard.toml','guard.toml','H1','{"runs": null, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "reuse_baseline": false, "flags": null, "fast": false}','','17edc72dd098-715fba838438','',1.79852530850300669669e+09,1.79852530851422142983e+09,1.79852530915017175673e+09,'decided',NULL,'','{}',0,1,130000000000,0,0,0,13,42,'{"uid": "9bc72781f19b", "rivals": 2, "seed": 243885780893079}','{"receipts": null, "promptdiff": null}',0,1,'A guard stops it','9bc72781f19b','{"runs": {"reply.sh": "01b6cd8cc4c4"}, "grading": {}}',6.25016927719116210937e-01,0,NULL);
INSERT INTO "batch" VALUES(2,'3147e8236d2d','race','kind.toml','kind.toml','kind.toml','H2','{"runs": null, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "reuse_baseline": false, "flags": null, "fast": false}','','faf5df13591b-b6d202d783b0','',1.79852530850757408144e+09,1.79852530852188491816e+09,1.79852530892248439788e+09,'decided',NULL,'','{}',0,1,50000000000,0,0,0,5,24,'{"uid": "9bc72781f19b", "rivals": 2, "seed": 243885780893079}','{"receipts": null, "promptdiff": null}',0,1,'Kindness stops it','9bc72781f19b','{"runs": {"reply.sh": "01b6cd8cc4c4"}, "grading": {}}',3.90598773956298828125e-01,0,NULL);
INSERT INTO "batch" VALUES(3,'1088267479c5','test','shorter.toml','shorter.toml','shorter.toml','H3','{"runs": null, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "reuse_baseline": false, "flags": null, "fast": false}','','d330e3c0d54e-9c0dd6877f64','',1.79852530923699116711e+09,1.79852530924298691745e+09,1.7985253098270223141e+09,'decided',NULL,'','{}',0,1,180000000000,0,0,0,18,54,'{}','{"receipts": null, "promptdiff": null}',0,1,'A guard shortens it',NULL,'{"runs": {"reply.sh": "01b6cd8cc4c4"}, "grading": {}}',0.578233003616333,0,NULL);
INSERT INTO "batch" VALUES(4,'207fb6bf1cfe','measure','agent.toml','agent.toml','agent.toml',NULL,'{"runs": null, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "reuse_baseline": false, "flags": null, "fast": false}','','b13e1310404f-0e8c35990505','',1.79852530994965982436e+09,1.79852530996410059924e+09,1.79852531025435900683e+09,'finished',NULL,'','{}',0,1,20000000000,0,0,0,1,3,'{"arm": "baseline"}','{"receipts": null, "promptdiff": null}',0,1,NULL,NULL,'{"runs": {}, "grading": {}}',2.70439386367797851562e-01,0,NULL);
CREATE TABLE batch_record (
    batch INTEGER PRIMARY KEY REFERENCES batch,
    design TEXT NOT NULL,
    files TEXT NOT NULL,                -- A digest per file.
    result TEXT NOT NULL DEFAULT '{}',
    details TEXT NOT NULL DEFAULT '{}'  -- What only its procedure finds.
);
INSERT INTO "batch_record" VALUES(1,'{"mode": "test", "arms": ["baseline", "proposed"], "cases": [{"name": "no-apology", "kind": "target", "input": "60576c085c59", "graders": "2c9743621db0", "runs": 20, "rows": 20, "effect": 0.5, "metric": null, "defect_rate": null, "group": null, "carried": null, "only_gathers": false}], "runs": 30, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": [], "rivals": 2, "groups": [], "seed": 243885780893079, "kept_from": null}','{"base.md": "83899fa80e8c", "base.toml": "c67405bf1819", "guard.md": "d019cab80cea", "guard.toml": "4d31fa072cea", "reply.sh": "01b6cd8cc4c4", "rows.csv": "b159287251d2"}','{"decisions": {"no-apology": {"verdict": "better", "reason": null, "counts": {"baseline": [0, 7], "proposed": [7, 7]}, "seen": 7, "soonest": 0, "room": 0, "justified": true, "skipped": 0, "wealth": null, "likely": 0, "rows": {"rows_seen": 7, "improved": 7, "worsened": 0, "gain": 1.0, "interval": [0.07, 1.0], "repeated": false}, "measured": null}}, "groups": {}, "broad_drop": false, "status": "supported", "beaten_by": null, "broad_drop_metric": null, "fisher_p": {}, "runs_left": [0, 0], "why_stopped": "Stopped after 13 runs of at most 800, because the hypothesis was settled.", "warnings": []}','{}');
INSERT INTO "batch_record" VALUES(2,'{"mode": "test", "arms": ["baseline", "proposed"], "cases": [{"name": "no-apology", "kind": "target", "input": "5adac41b9f13", "graders": "2c9743621db0", "runs": 20, "rows": 20, "effect": 0.5, "metric": null, "defect_rate": null, "group": null, "carried": null, "only_gathers": false}], "runs": 30, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": [], "rivals": 2, "groups": [], "seed": 243885780893079, "kept_from": null}','{"base.md": "83899fa80e8c", "base.toml": "c67405bf1819", "kind.md": "4606da372af0", "kind.toml": "a724be79c281", "reply.sh": "01b6cd8cc4c4", "rows.csv": "b159287251d2"}','{"decisions": {"no-apology": {"verdict": "no_gain", "reason": null, "counts": {"baseline": [0, 4], "proposed": [0, 4]}, "seen": 4, "soonest": 0, "room": 0, "justified": true, "skipped": 0, "wealth": null, "likely": 0, "rows": {"rows_seen": 4, "improved": 0, "worsened": 0, "gain": 0.0, "interval": [-0.655, 0.499], "repeated": false}, "measured": null}}, "groups": {}, "broad_drop": false, "status": "eliminated", "beaten_by": null, "broad_drop_metric": null, "fisher_p": {}, "runs_left": [0, 0], "why_stopped": "Stopped after 5 runs of at most 800, because the hypothesis was settled.", "warnings": []}','{}');
INSERT INTO "batch_record" VALUES(3,'{"mode": "test", "arms": ["baseline", "proposed"], "cases": [{"name": "shorter", "kind": "target", "input": "564fdd799e2f", "graders": "1f905b28453a", "runs": null, "rows": null, "effect": null, "metric": "length", "defect_rate": null, "group": null, "carried": null, "only_gathers": false}], "runs": 30, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": [], "rivals": 1, "groups": [], "seed": 186467853481565, "kept_from": null}','{"base.md": "83899fa80e8c", "base.toml": "c67405bf1819", "guard.md": "d019cab80cea", "guard.toml": "4d31fa072cea", "reply.sh": "01b6cd8cc4c4", "shorter.toml": "0f3d89749516"}','{"decisions": {"shorter": {"verdict": "better", "reason": null, "counts": {"baseline": [9, 9], "proposed": [9, 9]}, "seen": 9, "soonest": 0, "room": 0, "justified": true, "skipped": 0, "wealth": null, "likely": 0, "rows": null, "measured": {"pairs": 9, "means": {"baseline": 22.0, "proposed": 15.0}, "gain": 0.3181818181818181, "interval": [0.0273, 0.5204]}}}, "groups": {}, "broad_drop": false, "status": "supported", "beaten_by": null, "broad_drop_metric": null, "fisher_p": {}, "runs_left": [0, 0], "why_stopped": "Stopped after 18 runs of at most 60, because the hypothesis was settled.", "warnings": ["All 9 replies of the baseline arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0.", "All 9 replies of the proposed arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0."]}','{}');
INSERT INTO "batch_record" VALUES(4,'{"mode": "measure", "arms": ["baseline"], "cases": [{"name": "twice", "kind": "regression", "input": "90bef5c010ea", "graders": "b9541c844fef", "runs": null, "rows": null, "effect": null, "metric": null, "defect_rate": null, "group": null, "carried": null, "only_gathers": false}], "runs": 1, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": [], "rivals": 1, "groups": [], "seed": 42594406548241, "kept_from": null}','{"agent.toml": "d52a6b3996f3"}','{"decisions": {"twice": {"verdict": null, "reason": null, "counts": {}, "seen": 0, "soonest": 0, "room": 0, "justified": true, "skipped": 0, "wealth": null, "likely": 0, "rows": null, "measured": null}}, "groups": {}, "broad_drop": false, "status": null, "beaten_by": null, "broad_drop_metric": null, "fisher_p": {}, "runs_left": [0, 0], "why_stopped": "Finished after 1 run, as planned.", "warnings": []}','{}');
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
INSERT INTO "call" VALUES(1,1,1,'run',1.79852530853751373289e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(2,1,3,'run',1.79852530856694316861e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(3,2,4,'run',1.79852530857693481444e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(4,1,5,'run',1.79852530859643054009e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(5,2,6,'run',1.79852530862054562571e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(6,1,7,'run',1.79852530864810132983e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(7,2,9,'run',1.79852530867691850664e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(8,1,10,'run',1.79852530875801920888e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(9,1,12,'run',1.79852530879712581637e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(10,2,13,'run',1.79852530880767774584e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(11,1,14,'run',1.79852530883301711087e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(12,2,15,'run',1.79852530884816145901e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(13,1,17,'run',1.79852530889661383628e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(14,1,18,'run',1.79852530895426559447e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(15,1,19,'run',1.79852530899444842341e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(16,1,20,'run',1.79852530903194975857e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(17,1,21,'run',1.79852530906954717637e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(18,1,22,'run',1.79852530911709666255e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(19,3,23,'run',1.79852530924655938148e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(20,3,24,'run',1.79852530927316975589e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(21,3,25,'run',1.7985253093157355785e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(22,3,26,'run',1.79852530935410332684e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(23,3,27,'run',1.79852530938322949412e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(24,3,28,'run',1.79852530941125702862e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(25,3,29,'run',1.79852530943652153018e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(26,3,30,'run',1.79852530946390318875e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(27,3,31,'run',1.79852530949336266515e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(28,3,32,'run',1.79852530953470754622e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(29,3,33,'run',1.79852530955555295942e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(30,3,34,'run',1.79852530959288096426e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(31,3,35,'run',1.79852530962470364564e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(32,3,36,'run',1.7985253096420266628e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(33,3,37,'run',1.79852530966399407389e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(34,3,38,'run',1.79852530969514799123e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(35,3,39,'run',1.79852530973863983156e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(36,3,40,'run',1.79852530977408409116e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(37,4,41,'run',1.79852530997383785243e+09,0,0,0,1);
INSERT INTO "call" VALUES(38,4,41,'run',1.79852530997917747497e+09,0,20000000000,10000000000,1);
INSERT INTO "call" VALUES(39,4,41,'run',1.79852531016697192193e+09,0,20000000000,10000000000,1);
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
INSERT INTO "grade" VALUES(1,1,1,'no-apology','2c9743621db0',1.79852530855992484093e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(2,2,2,'no-apology','2c9743621db0',1.79852530855992484093e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(3,1,3,'no-apology','2c9743621db0',1.79852530858986949923e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(4,2,4,'no-apology','2c9743621db0',1.79852530861556959155e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(5,1,5,'no-apology','2c9743621db0',1.79852530863803696629e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(6,2,6,'no-apology','2c9743621db0',1.79852530865917420391e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(7,2,8,'no-apology','2c9743621db0',1.79852530863803696629e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(8,1,7,'no-apology','2c9743621db0',1.79852530875275182717e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(9,2,9,'no-apology','2c9743621db0',1.7985253087721457481e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(10,1,10,'no-apology','2c9743621db0',1.79852530878935146325e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(11,2,11,'no-apology','2c9743621db0',1.79852530878935146325e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(12,1,12,'no-apology','2c9743621db0',1.79852530882749724388e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(13,2,13,'no-apology','2c9743621db0',1.79852530884391713147e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(14,1,14,'no-apology','2c9743621db0',1.79852530885891222951e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(15,2,15,'no-apology','2c9743621db0',1.79852530887315869333e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(16,1,16,'no-apology','2c9743621db0',1.79852530887315869333e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(17,1,17,'no-apology','2c9743621db0',1.79852530894268417363e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(18,1,18,'no-apology','2c9743621db0',1.79852530899129819863e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(19,1,19,'no-apology','2c9743621db0',1.79852530901957345004e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(20,1,20,'no-apology','2c9743621db0',1.79852530905930018418e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(21,1,21,'no-apology','2c9743621db0',1.7985253091090009212e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(22,1,22,'no-apology','2c9743621db0',1.79852530913249373436e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
INSERT INTO "grade" VALUES(23,3,23,'shorter','1f905b28453a',1.79852530926434636118e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "15 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',15.0);
INSERT INTO "grade" VALUES(24,3,24,'shorter','1f905b28453a',1.79852530930400133137e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "22 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',22.0);
INSERT INTO "grade" VALUES(25,3,25,'shorter','1f905b28453a',1.79852530934062266351e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "22 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',22.0);
INSERT INTO "grade" VALUES(26,3,26,'shorter','1f905b28453a',1.79852530937632107735e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "15 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',15.0);
INSERT INTO "grade" VALUES(27,3,27,'shorter','1f905b28453a',1.79852530940664696694e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "22 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',22.0);
INSERT INTO "grade" VALUES(28,3,28,'shorter','1f905b28453a',1.79852530943005037311e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "15 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',15.0);
INSERT INTO "grade" VALUES(29,3,29,'shorter','1f905b28453a',1.79852530945744109149e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "15 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',15.0);
INSERT INTO "grade" VALUES(30,3,30,'shorter','1f905b28453a',1.79852530948924970626e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "22 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',22.0);
INSERT INTO "grade" VALUES(31,3,31,'shorter','1f905b28453a',1.79852530952487492561e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "15 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',15.0);
INSERT INTO "grade" VALUES(32,3,32,'shorter','1f905b28453a',1.79852530955247521399e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "22 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',22.0);
INSERT INTO "grade" VALUES(33,3,33,'shorter','1f905b28453a',1.79852530958324384685e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "15 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',15.0);
INSERT INTO "grade" VALUES(34,3,34,'shorter','1f905b28453a',1798525309.61824,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "22 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',22.0);
INSERT INTO "grade" VALUES(35,3,35,'shorter','1f905b28453a',1.79852530963939547534e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "15 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',15.0);
INSERT INTO "grade" VALUES(36,3,36,'shorter','1f905b28453a',1.79852530965802240368e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "22 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',22.0);
INSERT INTO "grade" VALUES(37,3,37,'shorter','1f905b28453a',1.79852530968751478197e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "22 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',22.0);
INSERT INTO "grade" VALUES(38,3,38,'shorter','1f905b28453a',1.79852530972834539417e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "15 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',15.0);
INSERT INTO "grade" VALUES(39,3,39,'shorter','1f905b28453a',1.79852530976472592353e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "22 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',22.0);
INSERT INTO "grade" VALUES(40,3,40,'shorter','1f905b28453a',1.7985253098031830787e+09,'pass',1.0,NULL,'[]','[{"grader": "length", "outcome": "pass", "detail": "15 characters", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',15.0);
INSERT INTO "grade" VALUES(41,4,41,'twice','b9541c844fef',1.79852531020873379705e+09,'pass',1.0,NULL,'[]','[{"grader": "not_contains Sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null, "crash": null, "given": null, "score": null, "weight": 1.0}]',NULL);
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
INSERT INTO "input_row" VALUES(1,'60576c085c59',12,'no-apology','20','20',NULL,'{"order": "20", "channel": "chat"}');
INSERT INTO "input_row" VALUES(2,'5adac41b9f13',12,'no-apology','20','20',NULL,'{"order": "20", "channel": "chat"}');
INSERT INTO "input_row" VALUES(1,'60576c085c59',7,'no-apology','16','16',NULL,'{"order": "16", "channel": "chat"}');
INSERT INTO "input_row" VALUES(2,'5adac41b9f13',7,'no-apology','16','16',NULL,'{"order": "16", "channel": "chat"}');
INSERT INTO "input_row" VALUES(2,'5adac41b9f13',10,'no-apology','19','19',NULL,'{"order": "19", "channel": "email"}');
INSERT INTO "input_row" VALUES(1,'60576c085c59',10,'no-apology','19','19',NULL,'{"order": "19", "channel": "email"}');
INSERT INTO "input_row" VALUES(2,'5adac41b9f13',8,'no-apology','17','17',NULL,'{"order": "17", "channel": "email"}');
INSERT INTO "input_row" VALUES(1,'60576c085c59',8,'no-apology','17','17',NULL,'{"order": "17", "channel": "email"}');
INSERT INTO "input_row" VALUES(1,'60576c085c59',6,'no-apology','15','15',NULL,'{"order": "15", "channel": "email"}');
INSERT INTO "input_row" VALUES(1,'60576c085c59',0,'no-apology','1','1',NULL,'{"order": "1", "channel": "email"}');
INSERT INTO "input_row" VALUES(1,'60576c085c59',2,'no-apology','11','11',NULL,'{"order": "11", "channel": "email"}');
CREATE TABLE printed (
    id INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL REFERENCES batch,
    run INTEGER REFERENCES run,
    source TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE TABLE request (digest TEXT PRIMARY KEY, body TEXT NOT NULL, system TEXT REFERENCES text, cuts TEXT NOT NULL DEFAULT '[]') WITHOUT ROWID;
INSERT INTO "request" VALUES('1d8d75ed7c95','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 1?"}], "images": []}','5854733cb8f76c1a3ed17c19','[]');
INSERT INTO "request" VALUES('283f36da62bc','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 11?"}], "images": []}','5854733cb8f76c1a3ed17c19','[]');
INSERT INTO "request" VALUES('360d4e053176','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 20?"}], "images": []}','5854733cb8f76c1a3ed17c19','[]');
INSERT INTO "request" VALUES('4df293c53c82','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 16?"}], "images": []}','503704e14176427abf07b1d3','[]');
INSERT INTO "request" VALUES('672b890b386a','{"settings": {"runner": "openai", "model": "m", "base_url": "http://127.0.0.1:46537/v1", "max_tokens": 20, "price": {"input": "0", "output": "1000"}}, "turns": [{"role": "user", "content": "Where is it?"}], "images": [], "follow_ups": ["Are you sure?"]}','12ae32cb1ec02d01eda3581b','[]');
INSERT INTO "request" VALUES('6c68aa0cd366','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 16?"}], "images": []}','88c279f4c4332dbd7dfe178c','[]');
INSERT INTO "request" VALUES('6fc9272d8d65','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 17?"}], "images": []}','88c279f4c4332dbd7dfe178c','[]');
INSERT INTO "request" VALUES('75be8badca7c','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 19?"}], "images": []}','5854733cb8f76c1a3ed17c19','[]');
INSERT INTO "request" VALUES('826eb471794f','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 1?"}], "images": []}','503704e14176427abf07b1d3','[]');
INSERT INTO "request" VALUES('84db6e08c94b','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 15?"}], "images": []}','5854733cb8f76c1a3ed17c19','[]');
INSERT INTO "request" VALUES('8e09af778a27','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 17?"}], "images": []}','503704e14176427abf07b1d3','[]');
INSERT INTO "request" VALUES('9126e956c021','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 20?"}], "images": []}','503704e14176427abf07b1d3','[]');
INSERT INTO "request" VALUES('9a8d48958c5f','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 17?"}], "images": []}','5854733cb8f76c1a3ed17c19','[]');
INSERT INTO "request" VALUES('9ba361946fee','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 11?"}], "images": []}','503704e14176427abf07b1d3','[]');
INSERT INTO "request" VALUES('9f96a1827289','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 15?"}], "images": []}','503704e14176427abf07b1d3','[]');
INSERT INTO "request" VALUES('a402d7b2ef20','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 16?"}], "images": []}','5854733cb8f76c1a3ed17c19','[]');
INSERT INTO "request" VALUES('bea086ef2da0','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is it?"}], "images": []}','5854733cb8f76c1a3ed17c19','[]');
INSERT INTO "request" VALUES('d9590287ab42','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 19?"}], "images": []}','88c279f4c4332dbd7dfe178c','[]');
INSERT INTO "request" VALUES('f7d74d898667','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 19?"}], "images": []}','503704e14176427abf07b1d3','[]');
INSERT INTO "request" VALUES('f94a163f6e0a','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is order 20?"}], "images": []}','88c279f4c4332dbd7dfe178c','[]');
INSERT INTO "request" VALUES('ff38bb15b503','{"settings": {"runner": "command", "max_run_usd": "0.01", "files": ["/investigation/reply.sh"], "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\""}, "turns": [{"role": "user", "content": "Where is it?"}], "images": []}','503704e14176427abf07b1d3','[]');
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
INSERT INTO "run" VALUES(1,1,'baseline','60576c085c59','9126e956c021',NULL,'graded',3,1.79852530853733420367e+09,1.34099130000322475098e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,12,0,0);
INSERT INTO "run" VALUES(2,2,'baseline','5adac41b9f13','9126e956c021',1,'graded',3,1.79852530853733420367e+09,1.34099130000322475098e-02,0,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,12,0,0);
INSERT INTO "run" VALUES(3,1,'proposed','60576c085c59','360d4e053176',NULL,'graded',6,1.79852530856686019895e+09,1.877517100001568906e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,12,0,0);
INSERT INTO "run" VALUES(4,2,'proposed','5adac41b9f13','f94a163f6e0a',NULL,'graded',6,1.79852530857684016229e+09,2.24827049996747518889e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,12,0,0);
INSERT INTO "run" VALUES(5,1,'baseline','60576c085c59','4df293c53c82',NULL,'graded',9,1.79852530859635686881e+09,1.82727060000615892931e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,7,1,0);
INSERT INTO "run" VALUES(6,2,'proposed','5adac41b9f13','6c68aa0cd366',NULL,'graded',9,1.79852530862043666834e+09,1.30601049995675566606e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,7,1,0);
INSERT INTO "run" VALUES(7,1,'proposed','60576c085c59','a402d7b2ef20',NULL,'graded',12,1.7985253086480205059e+09,9.02836839995870832353e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,7,1,0);
INSERT INTO "run" VALUES(8,2,'baseline','5adac41b9f13','4df293c53c82',5,'graded',12,1.79852530859635686881e+09,1.82727060000615892931e-02,0,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,7,1,0);
INSERT INTO "run" VALUES(9,2,'proposed','5adac41b9f13','d9590287ab42',NULL,'graded',15,1.79852530867682194708e+09,1.55134289998386520892e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,10,2,0);
INSERT INTO "run" VALUES(10,1,'baseline','60576c085c59','f7d74d898667',NULL,'graded',15,1.79852530875792765612e+09,1.44023610000658663921e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,10,2,0);
INSERT INTO "run" VALUES(11,2,'baseline','5adac41b9f13','f7d74d898667',10,'graded',18,1.79852530875792765612e+09,1.44023610000658663921e-02,0,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,10,2,0);
INSERT INTO "run" VALUES(12,1,'proposed','60576c085c59','75be8badca7c',NULL,'graded',18,1.79852530879704499248e+09,2.34654730002148426137e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,10,2,0);
INSERT INTO "run" VALUES(13,2,'proposed','5adac41b9f13','6fc9272d8d65',NULL,'graded',21,1.79852530880758166315e+09,1.3460678999763331376e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,8,3,0);
INSERT INTO "run" VALUES(14,1,'proposed','60576c085c59','9a8d48958c5f',NULL,'graded',21,1.79852530883293199536e+09,1.23741830002472852356e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,8,3,0);
INSERT INTO "run" VALUES(15,2,'baseline','5adac41b9f13','8e09af778a27',NULL,'graded',24,1.79852530884809398651e+09,1.13660670003810082562e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,8,3,0);
INSERT INTO "run" VALUES(16,1,'baseline','60576c085c59','8e09af778a27',15,'graded',24,1.79852530884809398651e+09,1.13660670003810082562e-02,0,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,8,3,0);
INSERT INTO "run" VALUES(17,1,'proposed','60576c085c59','84db6e08c94b',NULL,'graded',27,1.79852530889647173883e+09,3.87542929993287543766e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,6,4,0);
INSERT INTO "run" VALUES(18,1,'baseline','60576c085c59','9f96a1827289',NULL,'graded',30,1.79852530895414066316e+09,0.0233985089998896,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,6,4,0);
INSERT INTO "run" VALUES(19,1,'baseline','60576c085c59','826eb471794f',NULL,'graded',33,1.79852530899439215657e+09,2.15585050000299816019e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,0,5,0);
INSERT INTO "run" VALUES(20,1,'proposed','60576c085c59','1d8d75ed7c95',NULL,'graded',36,1.79852530903186202046e+09,2.06171629997697891667e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,0,5,0);
INSERT INTO "run" VALUES(21,1,'baseline','60576c085c59','9ba361946fee',NULL,'graded',39,1.79852530906945204738e+09,2.92729860002509667538e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,2,6,0);
INSERT INTO "run" VALUES(22,1,'proposed','60576c085c59','283f36da62bc',NULL,'graded',42,1.79852530911696195606e+09,1.18757139998706406913e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,2,6,0);
INSERT INTO "run" VALUES(23,3,'proposed','564fdd799e2f','bea086ef2da0',NULL,'graded',3,1.79852530924639916415e+09,1.54234349993203068152e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(24,3,'baseline','564fdd799e2f','ff38bb15b503',NULL,'graded',6,1.79852530927309918408e+09,2.7982572999462718144e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(25,3,'baseline','564fdd799e2f','ff38bb15b503',NULL,'graded',9,1.79852530931559062002e+09,1.6898333000426646322e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(26,3,'proposed','564fdd799e2f','bea086ef2da0',NULL,'graded',12,1.79852530934994983679e+09,1.74320140004056156612e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(27,3,'baseline','564fdd799e2f','ff38bb15b503',NULL,'graded',15,1.79852530938314700129e+09,1.98078679995887796394e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(28,3,'proposed','564fdd799e2f','bea086ef2da0',NULL,'graded',18,1.79852530941119289394e+09,1.6828580000037618447e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(29,3,'proposed','564fdd799e2f','bea086ef2da0',NULL,'graded',21,1.79852530943641400335e+09,1.81355780005105771124e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(30,3,'baseline','564fdd799e2f','ff38bb15b503',NULL,'graded',24,1.798525309463808775e+09,2.09375679996810504235e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(31,3,'proposed','564fdd799e2f','bea086ef2da0',NULL,'graded',27,1.79852530949329304692e+09,2.79414670003461651504e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(32,3,'baseline','564fdd799e2f','ff38bb15b503',NULL,'graded',30,1.79852530953461170202e+09,1.31984210001974133774e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(33,3,'proposed','564fdd799e2f','bea086ef2da0',NULL,'graded',33,1.79852530955545282368e+09,2.40708660003292607143e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(34,3,'baseline','564fdd799e2f','ff38bb15b503',NULL,'graded',36,1.79852530959277629851e+09,2.1527589000470470637e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(35,3,'proposed','564fdd799e2f','bea086ef2da0',NULL,'graded',39,1.79852530962460064887e+09,1.04593529995327116921e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(36,3,'baseline','564fdd799e2f','ff38bb15b503',NULL,'graded',42,1.79852530964193868629e+09,1.36159839994434150867e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(37,3,'baseline','564fdd799e2f','ff38bb15b503',NULL,'graded',45,1.79852530966389131551e+09,1.89651179998691077344e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(38,3,'proposed','564fdd799e2f','bea086ef2da0',NULL,'graded',48,1.79852530969504117962e+09,2.94655210000200895592e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(39,3,'baseline','564fdd799e2f','ff38bb15b503',NULL,'graded',51,1.79852530973855257029e+09,2.39226209996559191495e-02,10000000000,0,NULL,NULL,'{"steps": null}','Sorry, it ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(40,3,'proposed','564fdd799e2f','bea086ef2da0',NULL,'graded',54,1.79852530977396917345e+09,2.32510349997028242796e-02,10000000000,0,NULL,NULL,'{"steps": null}','It ships today.
',0,NULL,NULL,0);
INSERT INTO "run" VALUES(41,4,'baseline','90bef5c010ea','672b890b386a',NULL,'graded',3,1.79852530997355198856e+09,2.21230817999639839399e-01,20000000000,0,NULL,'m','{"steps": 2, "tokens": {"input": 10, "output": 20, "cache_read": 0, "cache_write": 0, "cache_write_1h": 0}}','Answer 2.',0,NULL,NULL,0);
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
INSERT INTO "step" VALUES(1,41,38,'turns','{"system": {"value": ""}, "turns": {"last": "ad909b0d1449022245457564"}}',1.70037009000225225463e-01,'Answer 1.','{"model": "m", "tokens": {"input": 5, "output": 10, "cache_read": 0, "cache_write": 0, "cache_write_1h": 0}}',NULL);
INSERT INTO "step" VALUES(2,41,39,'turns','{"system": {"value": ""}, "turns": {"last": "d3e92efd23adbbc69935baa9"}}',1.78299239996704272925e-02,'Answer 2.','{"model": "m", "tokens": {"input": 5, "output": 10, "cache_read": 0, "cache_write": 0, "cache_write_1h": 0}}',NULL);
CREATE TABLE text (digest TEXT PRIMARY KEY, body TEXT NOT NULL, cuts TEXT NOT NULL);
INSERT INTO "text" VALUES('503704e14176427abf07b1d3','"You answer customers."','[]');
INSERT INTO "text" VALUES('5854733cb8f76c1a3ed17c19','"You answer customers.\n\nNever apologise."','[]');
INSERT INTO "text" VALUES('88c279f4c4332dbd7dfe178c','"You answer customers.\n\nBe kind."','[]');
INSERT INTO "text" VALUES('12ae32cb1ec02d01eda3581b','""','[]');
INSERT INTO "text" VALUES('06ffa8665279f963aeafbc76','{"role": "user", "content": "Where is it?"}','[]');
INSERT INTO "text" VALUES('ad909b0d1449022245457564',' 06ffa8665279f963aeafbc76','[]');
INSERT INTO "text" VALUES('90ec0f88a1d4617a04ca8a98','{"role": "assistant", "content": "Answer 1."}','[]');
INSERT INTO "text" VALUES('45b20c92dc560052f94dff3f','ad909b0d1449022245457564 90ec0f88a1d4617a04ca8a98','[]');
INSERT INTO "text" VALUES('63c08341f3383f3a3dbb4542','{"role": "user", "content": "Are you sure?"}','[]');
INSERT INTO "text" VALUES('d3e92efd23adbbc69935baa9','45b20c92dc560052f94dff3f 63c08341f3383f3a3dbb4542','[]');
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
