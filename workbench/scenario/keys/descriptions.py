"""What the schema says of each key, where the key's own `Field` has no description.

They are kept here because several tables inherit one field, and it means something else in each.
"""

_EXPERIMENT = {
    "format": "The version of this file's format.",
    "id": "The name that spending is counted under. By default it is the file's path.",
    "extends": "A scenario whose keys this one inherits. Tables merge, and lists are replaced. A "
    "key under an arm overrides the same key at the top of either file.",
    "baseline": "The keys of the arm that you have today. They override those at the top.",
    "proposed": "The keys of the arm with your change. They override those at the top.",
    "grid": "Lists of values for arm keys, or of tables of them. `measure` runs every "
    "combination. Unless rows are held back, a later test of one cell counts the other cells as "
    "tries.",
    "improve": "A model that reads failures and writes fixes for `improve`. It inherits no key.",
    "case": "What gets a verdict: one input or a dataset, with its graders.",
    "budget_usd": "The most that this scenario may ever spend, in dollars.",
    "budget_runs": "The most runs that this scenario may ever make.",
    "runs": "How often each arm runs on each input: exactly, to measure, or at most, to compare.",
    "concurrency": "The most runs in flight at once.",
    "rule": "How verdicts are reached. `sequential` stops as soon as it knows.",
    "alpha": "The accepted chance of reporting a change that is not there.",
    "beta": "The accepted chance of ruling out a change that is real.",
    "timeout_s": "The seconds allowed for one attempt at a reply.",
    "production_model": "The model that you ship. An arm that tests another gets a warning.",
    "system_is_a_copy": "Your program does not read `system`, so `adopt` and the gate say so.",
    "isolate": "Confines programs and graders with bubblewrap.",
    "depends_on": "The files whose change makes the gate run a program. By default, any file.",
}
_MARGINS = {
    "min_effect": "The smallest gain worth finding: by default 0.3 (30 points), or 0.1 on rows.",
    "max_drop": "The drop that a regression case must rule out: by default 0.5, or 0.1 on rows.",
    "defect_rate": "The rarest defect to look for, such as 0.05. A rarer one takes more runs. "
    "Earlier clean runs still count, and `runs` rises to fit.",
}
_MODEL = {
    "model": "The model's name.",
    "base_url": "The endpoint, if it is not the provider's own.",
    "api_key_env": "The variable that holds the API key. With a `base_url` there is no default.",
    "retries": "How often to retry after a failed connection, or status 408, 409 or 5xx.",
    "auth": "`bearer` sends the key as `Authorization: Bearer`.",
    "headers": "Extra headers. They are stored, so put secrets in `headers_env`.",
    "headers_env": "Secret headers, each with the name of the variable that holds its value.",
    "max_tokens": "The longest reply, thinking included.",
    "price": "Dollars per million tokens, for a model that has no listed price.",
    "params": "Added to each request as written, such as { temperature = 0.2 }.",
    "free_params": "Fields of a request that Workbench does not know, and that cost nothing.",
}
_RUNNER = {
    **_MODEL,
    "api": "Which of OpenAI's APIs to use.",
    "max_run_usd": "The most that one run can cost, or 0 if it is free. The cap reserves it.",
}
_ARM = {
    **_RUNNER,
    "runner": "What produces a reply: a model, or your own program, function or service.",
    "tool": "Tools whose calls the scenario answers itself, to make an agent with no code.",
    "max_turns": "The most steps that an agent may take. Reaching it is an error.",
    "system": "Files that are joined to make the system prompt.",
    "template": "A file used as the prompt of every case that has none.",
    "templates": "`jinja` renders prompts with Jinja. `plain` only fills each {{name}}.",
    "fixture": "A folder that is copied afresh for each run, which works in the copy.",
    "vars": 'Values for each {{name}} in prompts and graders. { file = "…" } gives a file\'s text.',
    "skills": "Skill files or folders, whose text follows `system`.",
    "files": "The files or globs that a program uses. Editing one makes a finding stale.",
    "pass_env": "Secret variables that the program or its tools would otherwise not get.",
    "mode": "For `claude`: `text` has no tools, and `artifact` has the default ones.",
    "tools": 'For `claude`: the only tools allowed, such as ["Read", "Bash(git *)"].',
    "effort": "For `claude`: how hard the model thinks.",
    "skill_delivery": "For `claude`: `inline` puts skills in the prompt. `install` installs them.",
    "add_dirs": "For `claude`: more folders for its file tools. They are not copied.",
    "user_settings": "For `claude`: lets your own CLAUDE.md, hooks and settings reach the run.",
    "gateway": "Sends the model calls of your program or function through a local server, which "
    "caps, records and can edit them. SDKs find it by OPENAI_BASE_URL or ANTHROPIC_BASE_URL.",
    "command": 'For runner = "command": a shell command that reads the prompt on stdin and prints '
    "the reply. It starts in the run's folder, so name its files by $WORKBENCH_SCENARIO_DIR.",
}
_CASE = {
    **_MARGINS,
    "name": "The case's name, which must be unique.",
    "kind": "A `target` must improve, a `regression` must not get worse, and `compare` may do "
    "either.",
    "prompt": "The user's message. Each {{name}} is filled from `vars` or from a row.",
    "prompt_file": "A file that holds the user's message, or a JSON list of messages.",
    "vars": "Values for each {{name}}. They override the arm's.",
    "turns": "The messages that come before the prompt.",
    "follow_ups": "Further user messages, each sent after the model's reply.",
    "images": 'Images sent with the last user message. "{{photo}}" takes one from each row. A '
    "path starts from the folder of the rows, or else of the scenario, and may be built, as in "
    '"scans/{{id}}.png". A cell may hold a list.',
    "fixture": "A folder that is copied afresh for each run, in place of the arm's.",
    "artifact": "A text file in the run's folder, graded in place of the reply. It gives no "
    "signal if it is missing, blank, or never written by the run. It fails if it is not UTF-8.",
    "cases_file": "A file of rows, as for `dataset`, but each row gets its own verdict.",
    "dataset": "A CSV, TSV, .xlsx or JSON file of rows with one verdict. Columns become "
    "variables. A title above the header and blank rows are skipped, and a JSON null is empty.",
    "sheet": "Which sheet of a workbook holds the rows. A formula gives its saved result, a date "
    "is read as 2025-03-31, and a merged cell counts in each of its rows. Only a percentage or a "
    "code such as 00501 keeps its form.",
    "rows_key": 'Which list inside a JSON file holds the rows, such as "data.test".',
    "columns": "The names of the columns, for a file with no header.",
    "where": 'Keeps only some rows, as in { channel = "chat" }.',
    "hold_back": "The share of rows that is run but never shown, and so can confirm a fix. The "
    "app sets it for a new case of 200 rows or more.",
    "cluster": "A column. Rows with the same value count as one, and are held back together.",
    "metric": "Judges the case by this number, in place of a pass rate.",
    "min_pass": "A required pass rate, such as 0.9. Runs go on until it is met or missed. "
    "By default there is room for 400 runs at 0.9, and 4,300 at 0.99. Stored replies are all "
    "graded, and their exact rate decides.",
    "wants_refusal": "Grades a reply that the provider marks as a refusal.",
    "recording": "A file of an agent's steps to replay, as `capture` writes it.",
    "live_from": "The first step that goes to the model, and is not answered from `recording`.",
    "graders": "What marks each reply. All must pass. With none, `measure` only gathers replies.",
}
_PROVIDER = {
    **_MODEL,
    "runner": "The provider that calls are passed on to.",
    "model": "Overrides the model that the program asks for.",
    "params": "Override these fields of each request that the program makes.",
    "retries": "Refused here, since the program's own SDK retries a call.",
    "base_url_env": "A further variable in which the program finds the gateway's address.",
    "embedding_price": "Dollars per million tokens, for an embedding model with no listed price.",
    "replace": "Edits to the system prompts that the program sends. If none applies, a test is "
    "void.",
}
_GRADER = {
    **{key: f"For a judge. {text}" for key, text in _RUNNER.items()},
    "runner": "For a judge: what runs its model. It inherits nothing from the arms.",
    "name": "What this grader's failures are counted under.",
    "field": 'Grades one part of a JSON reply, given by a path such as "plan.status". A missing '
    "field fails. A string that holds JSON is parsed only with `is_json`.",
    "extract_json": "Grades the last JSON object or array among other text.",
    "split": "Makes a list of each expected value, by cutting it at this text.",
    "expected_pattern": "A pattern whose group takes the part of each expected value that counts.",
    "weight": "This grader's weight in a run's score.",
    "should_pass": "Files or globs of example replies that this grader must pass. Each is graded "
    "as a reply to the first case that uses the grader, unless NAME.input.txt or NAME.vars.toml "
    "lies beside it. The latter may list `images`.",
    "should_fail": "Files or globs of example replies that this grader must fail.",
    "answer": "Passes if the reply gives this number, choice, label or text, however it is "
    "worded. An expected value that ends in a line such as `#### 18` stands for what that line "
    "holds.",
    "choices": "The possible labels of an `answer`. By default, the expected column's values. Yes "
    "and no, and true and false, are always labels.",
    "tolerance": "How far a number may be from the expected one, for `answer` and `fields`.",
    "day_first": "Whether an expected date such as 04/03/2025 starts with its day. By default, "
    "the other dates in the file decide.",
    "fields": "Compares fields of a JSON reply by value: a list of names that are also columns, "
    'or a table such as { total = "{{amount}}" }. An amount may be written as 44,00 € or ($7.50), '
    "and 12.5% accepts 12.5 or 0.125. Texts are compared as by `answer`, and objects key by key.",
    "equals": "Passes if the reply is this text, apart from white space at its ends.",
    "contains": "Passes if each of these texts is in the reply.",
    "not_contains": "Passes if none of these texts is in the reply.",
    "matches": "Passes if each of these regular expressions is found.",
    "not_matches": "Passes if none of these regular expressions is found.",
    "min_length": "The fewest characters that the reply may have.",
    "max_length": "The most characters that the reply may have.",
    "at_least": "The fewest times that `contains`, `matches` or `calls` must be found.",
    "at_most": "The most times that `contains`, `matches` or `calls` may be found.",
    "ignore_case": "Makes a text rule ignore letter case. Unicode spellings of one character, and "
    "straight and curly apostrophes, always match.",
    "is_json": "Passes if the reply is JSON.",
    "json_schema": "Passes if the reply fits this JSON Schema, given as a file or a table. The "
    "default draft is 2020-12. `format` is not checked, and a `$ref` must stay inside the schema.",
    "json": "Assertions on a JSON reply that must all hold, such as 'clips.length >= 1'.",
    "calls": "Passes if these tools were called in this order, with any others between.",
    "not_calls": "Passes if none of these tools was called.",
    "arguments": "Assertions on the arguments of `calls` or `not_calls`, such as 'amount <= 50'.",
    "files": "The files or globs that a command or function uses. Editing one makes findings "
    "stale.",
    "timeout_s": "The seconds allowed for a command, a function or a judge.",
    "pass_env": "Secret variables that a command or function would otherwise not get.",
    "command": "A shell command that reads the reply on stdin. Exit 0 passes, and 1 fails.",
    "python": "A Python file whose `grade(output)` gets `output.text` and `output.vars`. It "
    "returns True, False or a score, or asserts.",
    "function": "The function in the `python` file to call, in place of `grade`.",
    "threshold": "The lowest score of a function, or mark of a judge, that passes.",
    "judge": "A file with the rubric by which a model grades. It needs `model`, and `calibrate`.",
    "rubric": "A judge's rubric as text, in place of a `judge` file. It needs a `name`.",
    "criteria": "Things for a judge to check, each a text or { text, weight }.",
    "min_accuracy": "The share of good examples, and of bad ones, that a judge must get right.",
}

# By the name of the table in the schema.
DESCRIPTIONS = {
    "ScenarioFile": {**_ARM, **_EXPERIMENT, **_MARGINS},
    "Settings": _ARM,
    "ImproveKeys": {
        **_RUNNER,
        "runner": "What answers for the model: a provider's API, or the embedded model.",
        "timeout_s": _EXPERIMENT["timeout_s"],
    },
    "CaseSpec": _CASE,
    "GraderSpec": _GRADER,
    "ProviderKeys": _PROVIDER,
    "GatewayKeys": {
        **_PROVIDER,
        "providers": "Further providers, by name. Each has a gateway's keys, and inherits none.",
        "tool_results": "Replaces what the model is told that a tool returned.",
    },
    "Price": {
        "input": "Dollars per million tokens sent.",
        "output": "Dollars per million tokens written.",
        "cache_read": "Dollars per million tokens read from the provider's cache.",
        "cache_write": "Dollars per million tokens written to the provider's cache.",
    },
    "Replacement": {"old": "The exact text to find.", "new": "What takes its place."},
    "ResultReplacement": {
        "tool": "The tool's name.",
        "result": "What the model is told that every call of it returned.",
    },
    "Tool": {
        "name": "The name by which the model calls it.",
        "description": "What the model is told that it does.",
        "parameters": "The JSON Schema of its arguments.",
        "result": "What every call of it returns.",
        "command": "A shell command that reads JSON arguments on stdin, and prints the result.",
        "files": "The files or globs that `command` uses. Editing one makes a finding stale.",
    },
    "ToolCallSpec": {
        "id": "The call's id, which its result gives as `tool_call_id`.",
        "name": "The tool that was called.",
        "arguments": "The arguments that it was called with.",
        "extra": "A provider's own fields for this call, such as a signature. Gemini needs "
        "`extra_content.google.thought_signature`, and Anthropic the `thinking_blocks` between "
        "two calls.",
    },
    "TurnSpec": {
        "role": "Who sent the message.",
        "content": "The message's text.",
        "content_file": "A file that holds the message's text.",
        "tool_calls": "The tools that the assistant called.",
        "tool_call_id": "In a tool's message, the `id` of the call that it answers.",
        "extra": "A provider's own fields for this message, such as `thinking_blocks`. The "
        "Responses API has `reasoning_items` and `phase`, DeepSeek `reasoning_content`, and "
        "OpenRouter `reasoning_details`.",
    },
}
