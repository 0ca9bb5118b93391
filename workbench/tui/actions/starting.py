"""The first minutes in an empty folder: the demo, or a guided set-up."""

from workbench.investigation import authoring
from workbench.investigation.start import RunHypotheses
from workbench.investigation.starter import start_demo
from workbench.notebook import file as notebook
from workbench.scenario.runner_table import model_runners
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.dialogs import Question
from workbench.tui.screens.form import Field, Form
from workbench.tui.theme import paragraphs

_WELCOME = [
    ("There is no investigation in this folder yet.", "heading"),
    ("", ""),
    ("The demo tests three hypotheses on a small model, on this machine.", ""),
    ("It is free, and downloads 724 MB once.", "quiet"),
    ("", ""),
    ("The set-up asks a few questions and writes your first scenario.", ""),
]


async def welcome(app: BaseApp) -> None:
    answers = [("d", "Run the demo"), ("s", "Set up my own")]
    answer = await app.push_screen_wait(Question("Welcome", paragraphs(_WELCOME), answers))
    if answer == "s":
        await set_up(app)
    elif answer == "d":
        folder = app.root / "workbench-demo" if any(app.root.iterdir()) else app.root
        start_demo(folder)
        app.open(folder)
        app.start(RunHypotheses(folder, [each.id for each in notebook.read(folder).hypothesis]))


async def set_up(app: BaseApp) -> None:
    fields = [
        Field("Question", example="Why does the bot keep apologising?"),
        Field("Runner", choices=model_runners()),
        Field("Model", example="gpt-4o-mini; leave empty for the local runner"),
        Field("Base URL", example="optional, such as http://127.0.0.1:11434/v1"),
        Field("Price", example="only if asked: USD per million tokens in, out"),
        Field("System prompt", example="its text, or the path of a file"),
        Field("User prompt", example="an input that shows the defect"),
        Field("A good reply", choices=list(authoring.RULES)),
        Field("this text", example="sorry"),
        Field("Cap in USD", "1.00"),
    ]

    def submit(*answers: str) -> object:
        return authoring.first_scenario(app.root, authoring.Answers(*map(str.strip, answers)))

    if await app.push_screen_wait(Form("Set up an investigation", fields, submit)):
        app.say("Press t to see whether the defect shows, then b to try a fix.")
