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
INSERT INTO "batch" VALUES(1,'9d8e77c6efb7','measure','guard.toml','guard.toml','guard.toml',NULL,'{"runs": 2, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "arm": "proposed", "reuse_baseline": false, "own_budget": false, "source": {"exports": {"receipts": "/investigation/receipts"}}}','{"mode": "measure", "arms": ["baseline"], "cases": [{"name": "no-apology", "kind": "target", "input": "ee024c2b0caf", "graders": "dbe9c91f7e42", "runs": null}], "runs": 2, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": []}','87c8bca98bd5-feeb13691a07','{"base.md": "83899fa80e8c", "guard.md": "8d7252b0cd29", "guard.toml": "f58dfbf86edc", "reply.sh": "161913cf50f3"}',1.79827670774741077419e+09,1.79827670777066159248e+09,1.79827670805323958395e+09,'finished',NULL,'','{"decisions": {"no-apology": {"verdict": null, "reason": null, "counts": {}, "seen": 0, "soonest": 0, "room": 0, "justified": true}}, "status": null, "fisher_p": {}, "runs_left": [0, 0], "why_stopped": "Finished after 2 runs, as planned.", "warnings": [], "extra": {}}',0,1,20000000000,0,0,0,2,6);
INSERT INTO "batch" VALUES(2,'030b5584cab6','compare','guard.toml','guard.toml','guard.toml',NULL,'{"runs": null, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "arm": "baseline", "reuse_baseline": false, "own_budget": false, "source": {}}','{"mode": "compare", "arms": ["baseline", "proposed"], "cases": [{"name": "no-apology", "kind": "target", "input": "a11bfc111110", "graders": "dbe9c91f7e42", "runs": null}], "runs": 30, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": []}','87c8bca98bd5-feeb13691a07','{"base.md": "83899fa80e8c", "guard.md": "8d7252b0cd29", "guard.toml": "f58dfbf86edc", "reply.sh": "161913cf50f3"}',1.79827671208881902696e+09,1.79827671213537526127e+09,1.79827671897282457356e+09,'decided',NULL,'','{"decisions": {"no-apology": {"verdict": "better", "reason": null, "counts": {"baseline": [0, 4], "proposed": [4, 4]}, "seen": 4, "soonest": 0, "room": 0, "justified": true}}, "status": null, "fisher_p": {"no-apology": 0.02857142857}, "runs_left": [0, 0], "why_stopped": "Stopped after 8 runs of at most 60, because every case had its verdict.", "warnings": ["All 4 replies of the baseline arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0.", "All 4 replies of the proposed arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0."], "extra": {}}',0,1,80000000000,0,0,0,8,24);
INSERT INTO "batch" VALUES(3,'8634458c87f0','calibrate','unsound.toml','unsound.toml','unsound.toml',NULL,'{"runs": null, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "arm": "baseline", "reuse_baseline": false, "own_budget": false, "source": {}}','{"mode": "measure", "arms": ["baseline"], "cases": [{"name": "no-apology", "kind": "regression", "input": "1448198dc198", "graders": "dbe9c91f7e42", "runs": null}], "runs": 2, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": []}','6005cb9c41bc-d482513bdaad','{"base.md": "83899fa80e8c", "reply.sh": "161913cf50f3", "unsound.toml": "717ceb8db18d"}',1.79827672111329483987e+09,1.79827672114146041868e+09,1.79827672137277746198e+09,'finished',NULL,'','{"decisions": {"no-apology": {"verdict": null, "reason": null, "counts": {}, "seen": 0, "soonest": 0, "room": 0, "justified": true}}, "status": null, "fisher_p": {}, "runs_left": [0, 0], "why_stopped": "Finished after 2 runs, as planned.", "warnings": [], "extra": {"failed": true, "problems": [{"kind": "always_fails", "name": "no-apology", "message": "`no-apology` always fails (0/2), so it guards nothing."}], "summary": "Calibrated 1 example, 1 regression case: 1 problem."}}',0,1,20000000000,0,0,0,2,6);
INSERT INTO "batch" VALUES(4,'afb89acd2366','blame','guard.toml','guard.toml','guard.toml','H1','{"runs": null, "cases": ["no-apology"], "concurrency": null, "rule": "sequential", "budget_usd": null, "arm": "baseline", "reuse_baseline": false, "own_budget": false, "source": {"blame": {"save": null, "add": true}}}','{"mode": "compare", "arms": ["baseline", "proposed"], "cases": [{"name": "no-apology", "kind": "target", "input": "a11bfc111110", "graders": "dbe9c91f7e42", "runs": null}], "runs": 30, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": []}','87c8bca98bd5-feeb13691a07','{"base.md": "83899fa80e8c", "guard.md": "8d7252b0cd29", "guard.toml": "f58dfbf86edc", "reply.sh": "161913cf50f3"}',1.7982767247308447361e+09,1.79827672473849391934e+09,1.79827672523971104617e+09,'decided',NULL,'','{"decisions": {}, "status": null, "fisher_p": {}, "runs_left": [0, 0], "why_stopped": "Searched 2 pieces in 17 runs.", "warnings": ["All 6 replies of the baseline arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0."], "extra": {"summary": "Confirmed: adding \u201cNever apologise.\u201d makes `no-apology` pass more often. On fresh runs: 4/4 passed with piece 2, 0/4 with the baseline.", "confirmed": true, "blame": {"case": "no-apology", "stage": "confirming", "ending": "confirmed", "suspects": [{"number": 1, "change": "added", "text": "Be brief.", "was": null, "suspicion": 0.007}, {"number": 2, "change": "added", "text": "Never apologise.", "was": null, "suspicion": 1.0}], "arms": [{"fail": 6}, {"pass": 2}], "min_effect": 0.3, "relation": "alone", "helps": true, "trials": [{"without": [], "with_": [2], "outcomes": [{"fail": 4}, {"pass": 4}]}], "prompts": ["You answer customers.", "You answer customers.\nNever apologise."]}}}',0,1,170000000000,0,0,0,17,51);
INSERT INTO "batch" VALUES(5,'91656b695166','blame','guard.toml','guard.toml','guard.toml',NULL,'{"runs": null, "cases": ["no-apology"], "concurrency": null, "rule": "sequential", "budget_usd": "0.03", "arm": "baseline", "reuse_baseline": false, "own_budget": false, "source": {"blame": {"save": "/investigation/smallest.md", "add": false}}}','{"mode": "compare", "arms": ["baseline", "proposed"], "cases": [{"name": "no-apology", "kind": "target", "input": "a11bfc111110", "graders": "dbe9c91f7e42", "runs": null}], "runs": 30, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": []}','87c8bca98bd5-feeb13691a07','{"base.md": "83899fa80e8c", "guard.md": "8d7252b0cd29", "guard.toml": "f58dfbf86edc", "reply.sh": "161913cf50f3"}',1.79827672664128708837e+09,1.79827672664752554899e+09,1.79827672674728298186e+09,'budget',NULL,'','{"decisions": {}, "status": null, "fisher_p": {}, "runs_left": [8, 313], "why_stopped": "Stopped at the cap: $0.00 of $0.03 is left, and the next call may cost $0.01. Finishing takes 8 to 313 more runs, about $0.08 to $3.13. To go on: `workbench resume B5 --budget-usd 3.16`.", "warnings": [], "extra": {"summary": "No culprit is named: the search has not finished.", "confirmed": false, "blame": {"case": "no-apology", "stage": "comparing", "ending": null, "suspects": [{"number": 1, "change": "added", "text": "Be brief.", "was": null, "suspicion": 0.626}, {"number": 2, "change": "added", "text": "Never apologise.", "was": null, "suspicion": 0.626}], "arms": [{"fail": 1}, {"pass": 2}], "min_effect": 0.3, "relation": null, "helps": false, "trials": [], "prompts": []}}}',0,1,30000000000,0,0,0,3,9);
INSERT INTO "batch" VALUES(6,'4806f7db9793','gate','live.toml','live.toml (gate)','live.toml',NULL,'{"runs": null, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "arm": "baseline", "reuse_baseline": false, "own_budget": true, "source": {"gate": {"base": "de59fc2f6230616fdba7c89be91eb8681770aa8a", "head": null, "allow_unclear": false, "repository": null, "pull_request": null, "junit": "/investigation/junit.xml", "file": "live.toml", "scenario": "live.toml", "files": 1, "batches": 1, "notes": [], "difference": [["System prompt", "heading"], ["- Never apologise.", "removed"], ["+ Be kind.", "added"]]}}}','{"mode": "compare", "arms": ["baseline", "proposed"], "cases": [{"name": "no-apology", "kind": "regression", "input": "c7f8276bca9f", "graders": "dbe9c91f7e42", "runs": null}], "runs": 30, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": []}','346c6ef1d547-11d8b1fd2f38','{"live.md": "4606da372af0", "live.toml": "4ac077bb1170", "reply.sh": "161913cf50f3"}',1.79827672761799931531e+09,1.79827672762378335002e+09,1.79827672950619697573e+09,'decided',NULL,'','{"decisions": {"no-apology": {"verdict": "worse", "reason": null, "counts": {"baseline": [3, 3], "proposed": [0, 3]}, "seen": 3, "soonest": 0, "room": 0, "justified": true}}, "status": null, "fisher_p": {"no-apology": 0.1}, "runs_left": [0, 0], "why_stopped": "Stopped after 6 runs of at most 60, because every case had its verdict.", "warnings": ["All 3 replies of the baseline arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0.", "All 3 replies of the proposed arm were identical for each input, so the repeats may not be independent: check for a cache, a seed or a temperature of 0."], "extra": {}}',0,1,60000000000,0,0,0,6,18);
INSERT INTO "batch" VALUES(7,'457039a543f0','compare','theirs.json','theirs.json','theirs.json',NULL,'{"runs": 2, "cases": [], "concurrency": 1, "rule": null, "budget_usd": null, "arm": "baseline", "reuse_baseline": false, "own_budget": false, "source": {"promptdiff": {"model": "sonnet", "proposed": {}}, "exports": {"receipts": "/investigation/out", "report_out": "/investigation/out/history.ndjson", "raw_out": "/investigation/out/raw"}, "title": "no-apology"}}','{"mode": "compare", "arms": ["baseline", "proposed"], "cases": [{"name": "no-apology", "kind": "target", "input": "5ab940103101", "graders": "0aca32171189", "runs": null}], "runs": 2, "rule": "contracts", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": []}','d73cebc01ed0-5595889648bc','{"base.md": "83899fa80e8c", "guard.md": "c63535620694", "theirs.json": "e0a9357cb72d"}',1.79827673003961730001e+09,1.79827673005669832224e+09,1.7982767315287275314e+09,'finished',NULL,'','{"decisions": {"no-apology": {"verdict": "better", "reason": null, "counts": {"baseline": [0, 2], "proposed": [2, 2]}, "seen": 2, "soonest": 0, "room": 0, "justified": false}}, "status": null, "fisher_p": {"no-apology": 0.3333333333}, "runs_left": [0, 0], "why_stopped": "Finished after 4 runs, as planned.", "warnings": [], "extra": {}}',0,1,40000000000,0,40000000000,0,4,12);
INSERT INTO "batch" VALUES(8,'075d01044f5a','measure','guard.toml','guard.toml','guard.toml',NULL,'{"runs": 3, "cases": [], "concurrency": null, "rule": null, "budget_usd": null, "arm": "baseline", "reuse_baseline": false, "own_budget": false, "source": {}}','{"mode": "measure", "arms": ["baseline"], "cases": [{"name": "no-apology", "kind": "target", "input": "1448198dc198", "graders": "dbe9c91f7e42", "runs": null}], "runs": 3, "rule": "sequential", "alpha": 0.05, "beta": 0.1, "min_effect": 0.3, "max_drop": 0.5, "left_out": []}','87c8bca98bd5-feeb13691a07','{"base.md": "83899fa80e8c", "guard.md": "8d7252b0cd29", "guard.toml": "f58dfbf86edc", "reply.sh": "161913cf50f3"}',1.79827673241707658774e+09,1.79827673242613267899e+09,NULL,NULL,NULL,'','{"decisions": {"no-apology": {"verdict": null, "reason": null, "counts": {}, "seen": 0, "soonest": 0, "room": 0, "justified": true}}, "status": null, "fisher_p": {}, "runs_left": [3, 3], "why_stopped": "", "warnings": [], "extra": {}}',0,0,10000000000,0,0,10000000000,2,4);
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
INSERT INTO "call" VALUES(1,1,1,'run',1.79827670777202987674e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(2,1,2,'run',1.79827670791391110421e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(3,2,3,'run',1.79827671351029348377e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(4,2,4,'run',1.7982767136345674992e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(5,2,5,'run',1798276713.74074,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(6,2,6,'run',1.79827671382244634623e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(7,2,7,'run',1.79827671392483758928e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(8,2,8,'run',1.79827671419744706147e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(9,2,9,'run',1.79827671439742708212e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(10,2,10,'run',1.79827671467940473559e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(11,3,11,'run',1.79827672115343356129e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(12,3,12,'run',1.79827672125543951988e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(13,4,13,'run',1.79827672475067043304e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(14,4,14,'run',1.7982767247828512192e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(15,4,15,'run',1.79827672481768965724e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(16,4,16,'run',1.7982767248437452316e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(17,4,17,'run',1.79827672486955094342e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(18,4,18,'run',1.79827672489292693142e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(19,4,19,'run',1.79827672493146920205e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(20,4,20,'run',1.79827672496582961084e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(21,4,21,'run',1.79827672499428200723e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(22,4,22,'run',1.79827672501812076567e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(23,4,23,'run',1.79827672503945946696e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(24,4,24,'run',1.79827672505312681199e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(25,4,25,'run',1.79827672507277607914e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(26,4,26,'run',1.79827672509161496164e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(27,4,27,'run',1.79827672512149667745e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(28,4,28,'run',1.7982767251439230442e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(29,4,29,'run',1.79827672517795634273e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(30,5,30,'run',1.79827672665838646888e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(31,5,31,'run',1.79827672667724204058e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(32,5,32,'run',1.79827672669157314299e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(33,6,33,'run',1.79827672812869501111e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(34,6,34,'run',1.79827672817374515528e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(35,6,35,'run',1.79827672822982597353e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(36,6,36,'run',1.7982767282663493156e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(37,6,37,'run',1.79827672831527686121e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(38,6,38,'run',1.79827672834131455418e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(39,7,39,'run',1.79827673006148910529e+09,1,1855146250000,10000000000,1);
INSERT INTO "call" VALUES(40,7,40,'run',1.79827673010136532784e+09,1,1855255000000,10000000000,1);
INSERT INTO "call" VALUES(41,7,41,'run',1.79827673011711335181e+09,1,1855146250000,10000000000,1);
INSERT INTO "call" VALUES(42,7,42,'run',1.7982767301350679398e+09,1,1855255000000,10000000000,1);
INSERT INTO "call" VALUES(43,8,43,'run',1.79827673243448948859e+09,0,10000000000,10000000000,1);
INSERT INTO "call" VALUES(44,8,44,'run',1.79827673248219156265e+09,0,10000000000,NULL,0);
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
INSERT INTO "grade" VALUES(1,1,1,'no-apology','dbe9c91f7e42',1.79827670788877296446e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(2,1,2,'no-apology','dbe9c91f7e42',1.79827670796866154667e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(3,2,3,'no-apology','dbe9c91f7e42',1.79827671361439943307e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(4,2,4,'no-apology','dbe9c91f7e42',1.7982767137147922516e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(5,2,5,'no-apology','dbe9c91f7e42',1.79827671381274795526e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(6,2,6,'no-apology','dbe9c91f7e42',1.79827671390317749976e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(7,2,7,'no-apology','dbe9c91f7e42',1.7982767141459658146e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(8,2,8,'no-apology','dbe9c91f7e42',1.79827671434193587301e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(9,2,9,'no-apology','dbe9c91f7e42',1.79827671461498570437e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(10,2,10,'no-apology','dbe9c91f7e42',1.79827671479828047748e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(11,3,11,'no-apology','dbe9c91f7e42',1798276721.2475,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(12,3,12,'no-apology','dbe9c91f7e42',1.79827672132493615155e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(13,4,13,'no-apology','dbe9c91f7e42',1.79827672477899408345e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(14,4,14,'no-apology','dbe9c91f7e42',1.79827672481036829948e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(15,4,15,'no-apology','dbe9c91f7e42',1.79827672483772158622e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(16,4,16,'no-apology','dbe9c91f7e42',1.7982767248656778336e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(17,4,17,'no-apology','dbe9c91f7e42',1.79827672489081430437e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(18,4,18,'no-apology','dbe9c91f7e42',1.79827672492952322959e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(19,4,19,'no-apology','dbe9c91f7e42',1.79827672495343470577e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(20,4,20,'no-apology','dbe9c91f7e42',1.79827672498031759266e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(21,4,21,'no-apology','dbe9c91f7e42',1.79827672501141548155e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(22,4,22,'no-apology','dbe9c91f7e42',1.79827672503720378881e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(23,4,23,'no-apology','dbe9c91f7e42',1798276725.05152,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(24,4,24,'no-apology','dbe9c91f7e42',1.79827672506771302218e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(25,4,25,'no-apology','dbe9c91f7e42',1.79827672508558344846e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(26,4,26,'no-apology','dbe9c91f7e42',1.79827672511375665671e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(27,4,27,'no-apology','dbe9c91f7e42',1.79827672513811111449e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(28,4,28,'no-apology','dbe9c91f7e42',1.7982767251643018723e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(29,4,29,'no-apology','dbe9c91f7e42',1.79827672520098805425e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(30,5,30,'no-apology','dbe9c91f7e42',1.79827672667363023758e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(31,5,31,'no-apology','dbe9c91f7e42',1.79827672668826937674e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(32,5,32,'no-apology','dbe9c91f7e42',1.79827672672159337994e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(33,6,33,'no-apology','dbe9c91f7e42',1.79827672816172623631e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(34,6,34,'no-apology','dbe9c91f7e42',1.7982767282203159332e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(35,6,35,'no-apology','dbe9c91f7e42',1.79827672825878787047e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(36,6,36,'no-apology','dbe9c91f7e42',1.79827672831289958957e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(37,6,37,'no-apology','dbe9c91f7e42',1.79827672833156299589e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(38,6,38,'no-apology','dbe9c91f7e42',1.79827672837581515317e+09,'pass',1.0,NULL,'[]','[{"grader": "sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(39,7,39,'no-apology','0aca32171189',1.79827673009002685544e+09,'fail',0.0,NULL,'["notContains Sorry"]','[{"grader": "notContains Sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(40,7,40,'no-apology','0aca32171189',1.79827673011562776559e+09,'pass',1.0,NULL,'[]','[{"grader": "notContains Sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(41,7,41,'no-apology','0aca32171189',1.79827673012929582603e+09,'fail',0.0,NULL,'["notContains Sorry"]','[{"grader": "notContains Sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
INSERT INTO "grade" VALUES(42,7,42,'no-apology','0aca32171189',1.79827673015938448901e+09,'pass',1.0,NULL,'[]','[{"grader": "notContains Sorry", "outcome": "pass", "detail": "", "lines": [], "matched": [], "judged": null}]');
INSERT INTO "grade" VALUES(43,8,43,'no-apology','dbe9c91f7e42',1.79827673247668051717e+09,'fail',0.0,NULL,'["sorry"]','[{"grader": "sorry", "outcome": "fail", "detail": "found `Sorry`", "lines": [], "matched": ["Sorry"], "judged": null}]');
CREATE TABLE printed (
    id INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL REFERENCES batch,
    run INTEGER REFERENCES run,
    source TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE TABLE request (digest TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "request" VALUES('2d14a05e5a41','{"settings": {"runner": "command", "max_run_usd": "0.01", "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\"", "files": ["/investigation/reply.sh"]}, "system": "Be kind.", "turns": [{"role": "user", "content": "Where is my order?"}], "images": []}');
INSERT INTO "request" VALUES('7bb2a47eeb6f','{"settings": {"runner": "claude", "model": "sonnet", "max_run_usd": "1", "retries": 2, "mode": "text"}, "system": "You answer customers.", "turns": [{"role": "user", "content": "Where is my order?"}], "images": []}');
INSERT INTO "request" VALUES('9246817c3598','{"settings": {"runner": "command", "max_run_usd": "0.01", "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\"", "files": ["/commit/files/reply.sh"]}, "system": "Never apologise.", "turns": [{"role": "user", "content": "Where is my order?"}], "images": []}');
INSERT INTO "request" VALUES('a31a7f94c90d','{"settings": {"runner": "command", "max_run_usd": "0.01", "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\"", "files": ["/investigation/reply.sh"]}, "system": "You answer customers.\n\nBe brief.", "turns": [{"role": "user", "content": "Where is my order?"}], "images": []}');
INSERT INTO "request" VALUES('c0b626d2f1a3','{"settings": {"runner": "command", "max_run_usd": "0.01", "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\"", "files": ["/investigation/reply.sh"]}, "system": "You answer customers.\n\nBe brief.\n\nNever apologise.", "turns": [{"role": "user", "content": "Where is my order?"}], "images": []}');
INSERT INTO "request" VALUES('d470e82d767f','{"settings": {"runner": "command", "max_run_usd": "0.01", "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\"", "files": ["/investigation/reply.sh"]}, "system": "You answer customers.\nNever apologise.", "turns": [{"role": "user", "content": "Where is my order?"}], "images": []}');
INSERT INTO "request" VALUES('db384b7bfe54','{"settings": {"runner": "claude", "model": "sonnet", "max_run_usd": "1", "retries": 2, "mode": "text", "skills": ["/investigation/guard.md"]}, "system": "You answer customers.\n\nBe brief.\n\nNever apologise.", "turns": [{"role": "user", "content": "Where is my order?"}], "images": []}');
INSERT INTO "request" VALUES('ebf7de08bd44','{"settings": {"runner": "command", "max_run_usd": "0.01", "command": "sh \"$WORKBENCH_SCENARIO_DIR/reply.sh\"", "files": ["/investigation/reply.sh"]}, "system": "You answer customers.", "turns": [{"role": "user", "content": "Where is my order?"}], "images": []}');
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
INSERT INTO "run" VALUES(1,1,'baseline','ee024c2b0caf','c0b626d2f1a3',NULL,'graded',3,1.79827670777193808558e+09,1.04379897000399068929e-01,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(2,1,'baseline','ee024c2b0caf','c0b626d2f1a3',NULL,'graded',6,1.79827670791383790972e+09,0.0482895949999147,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(3,2,'baseline','a11bfc111110','ebf7de08bd44',NULL,'graded',3,1.79827671351015853885e+09,8.0202104999898438109e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(4,2,'proposed','a11bfc111110','c0b626d2f1a3',NULL,'graded',6,1.79827671363448286052e+09,6.36035409997930401004e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(5,2,'baseline','a11bfc111110','ebf7de08bd44',NULL,'graded',9,1.79827671373440933222e+09,4.01904299997113412246e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(6,2,'proposed','a11bfc111110','c0b626d2f1a3',NULL,'graded',12,1.79827671382237243647e+09,5.22692659997119335457e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(7,2,'proposed','a11bfc111110','c0b626d2f1a3',NULL,'graded',15,1.7982767139247925281e+09,1.95291257000008044997e-01,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(8,2,'baseline','a11bfc111110','ebf7de08bd44',NULL,'graded',18,1.79827671419736289976e+09,1.23732726000071124872e-01,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(9,2,'proposed','a11bfc111110','c0b626d2f1a3',NULL,'graded',21,1.79827671439736771585e+09,1.26037685000028432114e-01,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(10,2,'baseline','a11bfc111110','ebf7de08bd44',NULL,'graded',24,1.79827671467924666412e+09,7.99469710000266786664e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(11,3,'baseline','1448198dc198','ebf7de08bd44',NULL,'graded',3,1.79827672115332770348e+09,7.44741869998506444972e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(12,3,'baseline','1448198dc198','ebf7de08bd44',NULL,'graded',6,1.79827672125535535816e+09,0.0507884369999374,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(13,4,'proposed','a11bfc111110','c0b626d2f1a3',NULL,'graded',3,1.79827672475051617622e+09,2.54425999996783502865e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(14,4,'baseline','a11bfc111110','ebf7de08bd44',NULL,'graded',6,1.79827672478280520436e+09,2.09988199999315838795e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(15,4,'baseline','a11bfc111110','ebf7de08bd44',NULL,'graded',9,1.79827672481763863564e+09,1.68811039998217893298e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(16,4,'proposed','a11bfc111110','c0b626d2f1a3',NULL,'graded',12,1.79827672484370493883e+09,1.88996420001785736531e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(17,4,'mix','1','a31a7f94c90d',NULL,'graded',15,1.79827672486950206759e+09,1.88097189998188696336e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(18,4,'mix','2','d470e82d767f',NULL,'graded',18,1.79827672489289116857e+09,3.00004400000943860504e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(19,4,'mix','1','a31a7f94c90d',NULL,'graded',21,1.79827672493143057817e+09,1.19092650002130540087e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(20,4,'mix','2','d470e82d767f',NULL,'graded',24,1.79827672496578288077e+09,1.3098235000143176876e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(21,4,'mix','2','d470e82d767f',NULL,'graded',27,1.79827672499423122406e+09,1.57493520000571152195e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(22,4,'baseline','a11bfc111110','ebf7de08bd44',NULL,'graded',30,1.79827672501807975767e+09,1.14162869999745453242e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(23,4,'mix','2','d470e82d767f',NULL,'graded',33,1.79827672503942227362e+09,1.0837968000032560667e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(24,4,'mix','2','d470e82d767f',NULL,'graded',36,1.79827672505309128759e+09,1.03975239999272162094e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(25,4,'baseline','a11bfc111110','ebf7de08bd44',NULL,'graded',39,1.79827672507273602481e+09,1.17666720002489455509e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(26,4,'baseline','a11bfc111110','ebf7de08bd44',NULL,'graded',42,1.79827672509157419208e+09,1.7493562999788991874e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(27,4,'mix','2','d470e82d767f',NULL,'graded',45,1.79827672512145495409e+09,1.20770280000215279869e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(28,4,'baseline','a11bfc111110','ebf7de08bd44',NULL,'graded',48,1.79827672514388060571e+09,1.6096775000278285006e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(29,4,'mix','2','d470e82d767f',NULL,'graded',51,1.79827672517788028716e+09,2.13760649999130691867e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(30,5,'proposed','a11bfc111110','c0b626d2f1a3',NULL,'graded',3,1.79827672665828776354e+09,1.08099349999974947422e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(31,5,'baseline','a11bfc111110','ebf7de08bd44',NULL,'graded',6,1.79827672667716670037e+09,8.54453100009777699597e-03,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(32,5,'proposed','a11bfc111110','c0b626d2f1a3',NULL,'graded',9,1.79827672669153451915e+09,2.81298109998715517576e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(33,6,'proposed','c7f8276bca9f','2d14a05e5a41',NULL,'graded',3,1.79827672812258815768e+09,2.32528569999885803554e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(34,6,'baseline','c7f8276bca9f','9246817c3598',NULL,'graded',6,1.79827672817367315285e+09,3.01972419997582619544e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(35,6,'proposed','c7f8276bca9f','2d14a05e5a41',NULL,'graded',9,1.79827672822975969313e+09,2.49835180002264678478e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(36,6,'baseline','c7f8276bca9f','9246817c3598',NULL,'graded',12,1.79827672826622438429e+09,3.47413819999928819015e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(37,6,'proposed','c7f8276bca9f','2d14a05e5a41',NULL,'graded',15,1798276728.3152,1.4436793000186298741e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(38,6,'baseline','c7f8276bca9f','9246817c3598',NULL,'graded',18,1.79827672834125494951e+09,2.82497489997695083729e-02,10000000000,0,NULL,NULL,'{}','It ships today.
');
INSERT INTO "run" VALUES(39,7,'baseline','5ab940103101','7bb2a47eeb6f',NULL,'graded',3,1.79827673006136274334e+09,2.41670660002455406356e-02,10000000000,0,NULL,NULL,'{"tokens": {"input": 0, "output": 0, "cache_read": 0, "cache_write": 0, "cache_write_1h": 0}}','Sorry, it ships today.');
INSERT INTO "run" VALUES(40,7,'proposed','5ab940103101','db384b7bfe54',NULL,'graded',6,1.79827673010130095485e+09,1.04094650000661204103e-02,10000000000,0,NULL,NULL,'{"tokens": {"input": 0, "output": 0, "cache_read": 0, "cache_write": 0, "cache_write_1h": 0}}','It ships today.');
INSERT INTO "run" VALUES(41,7,'baseline','5ab940103101','7bb2a47eeb6f',NULL,'graded',9,1.79827673011707830433e+09,1.0359006000271619996e-02,10000000000,0,NULL,NULL,'{"tokens": {"input": 0, "output": 0, "cache_read": 0, "cache_write": 0, "cache_write_1h": 0}}','Sorry, it ships today.');
INSERT INTO "run" VALUES(42,7,'proposed','5ab940103101','db384b7bfe54',NULL,'graded',12,1.79827673013502645485e+09,2.2149759000058111269e-02,10000000000,0,NULL,NULL,'{"tokens": {"input": 0, "output": 0, "cache_read": 0, "cache_write": 0, "cache_write_1h": 0}}','It ships today.');
INSERT INTO "run" VALUES(43,8,'baseline','1448198dc198','ebf7de08bd44',NULL,'graded',3,1.79827673243426561355e+09,3.78965679997236293274e-02,10000000000,0,NULL,NULL,'{}','Sorry, it ships today.
');
INSERT INTO "run" VALUES(44,8,'baseline','1448198dc198','ebf7de08bd44',NULL,'running',4,1.7982767324821083546e+09,NULL,0,0,NULL,NULL,'{}','');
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
