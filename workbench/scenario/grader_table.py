"""Every kind of grader that a scenario file can use. To add one, add a line.

The classes are named as text, so that each is imported only when a scenario needs it.
"""

GRADERS = {
    "answer": "workbench.graders.answer:AnswerGrader",
    "fields": "workbench.graders.json_fields:FieldsGrader",
    "text": "workbench.graders.text:TextGrader",
    "json": "workbench.graders.json:JsonGrader",
    "calls": "workbench.graders.calls:CallsGrader",
    "command": "workbench.graders.command:CommandGrader",
    "python": "workbench.graders.python:PythonGrader",
    "judge": "workbench.graders.judge:JudgeGrader",
}

# The keys that make a table a grader of each kind. A kind that is not listed here is imported to
# ask for its `selected_by`.
SELECTED_BY: dict[str, tuple[str, ...]] = {
    "answer": ("answer",),
    "fields": ("fields",),
    "text": (
        "equals",
        "contains",
        "not_contains",
        "matches",
        "not_matches",
        "min_length",
        "max_length",
    ),
    "json": ("is_json", "json_schema", "json"),
    "calls": ("calls", "not_calls"),
    "command": ("command",),
    "python": ("python",),
    "judge": ("judge", "rubric", "criteria"),
}
