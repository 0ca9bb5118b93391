"""Every kind of grader that a scenario file can use. To add one, add a line.

The classes are named as text, so that each is imported only when a scenario needs it.
"""

GRADERS = {
    "text": "workbench.graders.text:TextGrader",
    "json": "workbench.graders.json:JsonGrader",
    "calls": "workbench.graders.calls:CallsGrader",
    "command": "workbench.graders.command:CommandGrader",
    "python": "workbench.graders.python:PythonGrader",
    "judge": "workbench.graders.judge:JudgeGrader",
}
