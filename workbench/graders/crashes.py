"""Reads a command's stderr, to tell a grader that broke from a reply that failed.

Python, Node and the shell exit with 1 or 2 when a program crashes or cannot be loaded, just as a
grader does when it fails a reply. A grader may also run code that the model wrote, whose crash is a
true failure. So a crash is the grader's only if every file that it names is the grader's own, and
it is not the kind of error that a malformed reply causes.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from workbench.common.text import one_line
from workbench.graders.base import Output


def _lines_like(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"^(?:{each}).*" for each in patterns), re.MULTILINE)


_OUT_OF_RESOURCES = _lines_like(
    r".*(?i:too many open files|no space left on device|disk quota exceeded)",
    r".*: (?:Cannot fork|Pipe call failed|fork: )",
)
_NO_SCRIPT = _lines_like(
    r"\S+: can't open file '(.+?)'",
    r"\S*python\S*: (?:No module named|Error while finding module specification for) '?([\w.]+)",
    r"\S+: \d+: (?:\.: )?(?:cannot|Can't) open ([^:\n]+)",
    r"Can't open perl script \"(.+?)\"",
    r"Can't locate (\S+) in @INC",
)
_PYTHON_ERROR = _lines_like(
    r"ModuleNotFoundError: (?:No module named '([\w.]+)')?",
    r"(?:Import|Syntax|Indentation|Tab)Error: ",
)
# What a client prints when its server is down.
_UNREACHABLE = _lines_like(
    r".*(?:ECONNREFUSED|ENOTFOUND|EAI_AGAIN)",
    r".*(?i:connection refused|(?:could not|couldn't|can't|cannot|failed to) connect to)",
    r".*(?i:could not (?:resolve|translate) host|unable to open database|database is locked)",
)
# What reading a malformed reply raises, or running it as code or SQL, or missing its files.
_OF_A_BAD_REPLY = re.compile(
    r"[\w.]*(?:Assertion|Attribute|Index|Key|Type|Value|ZeroDivision|Overflow|Recursion|Decode"
    r"|Pars(?:e|er|ing)|Scanner|Composer|Constructor|Expat|Validation|Syntax|Indentation|Tab|EOF"
    r"|Import|ModuleNotFound"
    r"|CalledProcess|FileNotFound|Directory|Programming|Integrity|Data)Error\b"
    r"|[\w.]*(?:StopIteration|TimeoutExpired|InvalidOperation|BadZipFile)\b"
    r"|(?:re|_csv|binascii)\.(?:Pattern)?[Ee]rror|sqlite3\.\w+: (?!no such table)"
)
_PYTHON_FRAME = re.compile(r'^  File "(?!<frozen )(.+)", line \d+', re.MULTILINE)
_IMPORTED_FROM = re.compile(r" from '[\w.]+' \((/.+)\)")
_PYTHON_TRACEBACK = "Traceback (most recent call last):"
_NODE_NO_MODULE = re.compile(
    r"^(Error(?: \[\w+\])?: Cannot find (?:module|package) '(.+?)')"
    r"(?: imported from (.+)|\nRequire stack:((?:\n- .+)+))?",
    re.MULTILINE,
)
_NODE_SYNTAX = re.compile(r"^(?:file://)?(.+):\d+\n(?:.*\n){1,3}(SyntaxError: .*)", re.MULTILINE)
_SHELL_ERROR = re.compile(
    r"^([^:\n]+(?:: -c)?): (?:line )?\d+: "
    r"(?:[Ss]yntax error|unexpected EOF|[^:\n]+: (?:command )?not found).*",
    re.MULTILINE,
)
_NODE_FRAME = re.compile(r"^    at .+:\d+:\d+\)?", re.MULTILINE)
_NODE_FILE = re.compile(r"^    at (?:.* \()?(?:file://)?(/.+):\d+:\d+\)?", re.MULTILINE)
_NODE_ERROR = _lines_like(r"\w*Error\b")
# What interpreters call code that came from an argument or from stdin.
_NOT_A_FILE = re.compile(r"<string>|<stdin>|.*\[(?:eval|stdin)\d*\]|.*: -c")
# A command that holds such code itself, and does not take it from the reply with $(…).
_HOLDS_CODE = re.compile(r"""\s(?:-[cep]|--eval)\s+(?!"?[$`])|<<""")


@dataclass(frozen=True)
class _Crash:
    line: str  # The one that says what went wrong.
    files: list[str] = field(default_factory=list)  # Where it happened.
    missing: str = ""  # The script or module that was not found.


def why_it_could_not_run(command: str, stderr: str, output: Output, began_ns: int) -> str | None:
    """The line of stderr that shows that the grader itself could not run, if there is one."""
    for crash in _crashes(stderr):
        # A grader may print the reply, and a reply may quote an error.
        if crash.line in output.text or _was_asked_for(crash.missing, output):
            continue
        if all(_is_own(file, crash, command, output, began_ns) for file in crash.files):
            return crash.line
    return None


def why_it_broke(command: str, stderr: str, output: Output, began_ns: int) -> str | None:
    """For a command that failed: the line of stderr that shows that the reply is not the cause."""
    error, down = uncaught_error(stderr), _UNREACHABLE.search(stderr)
    traceback = stderr.rpartition(_PYTHON_TRACEBACK)[2]
    if not (files := _PYTHON_FRAME.findall(traceback)):
        files = [unquote(file) for file in _NODE_FILE.findall(stderr)]
        error = None  # Node's errors do not say whether the reply caused them.
    elif not error:
        return None  # A failed assertion.
    elif _OF_A_BAD_REPLY.match(error) and "<frozen os>" not in traceback:  # As os.environ["X"].
        error = None
    line = down[0] if down else error
    if not line or line.strip() in output.text:
        return None
    crash = _Crash(line, files)
    return line if all(_is_own(file, crash, command, output, began_ns) for file in files) else None


def uncaught_error(stderr: str) -> str | None:
    """The error that a Python or Node traceback ends in, unless it is a failed assertion."""
    if _PYTHON_TRACEBACK in stderr:
        frames = stderr.rpartition(_PYTHON_TRACEBACK)[2].splitlines()
        errors = [line for line in frames if line and not line.startswith(" ")]
    elif _PYTHON_FRAME.search(stderr):
        errors = [found[0] for found in _PYTHON_ERROR.finditer(stderr)]
    elif _NODE_FRAME.search(stderr):
        errors = _NODE_ERROR.findall(stderr)
    else:
        return None
    if not errors or errors[0].startswith("AssertionError"):
        return None
    return one_line(errors[0])


def _crashes(stderr: str) -> Iterator[_Crash]:
    for found in _OUT_OF_RESOURCES.finditer(stderr):
        yield _Crash(found[0])
    for found in _NO_SCRIPT.finditer(stderr):
        yield _Crash(found[0], missing=next(filter(None, found.groups())))
    traceback = stderr.rpartition(_PYTHON_TRACEBACK)[2]
    error = _PYTHON_ERROR.search(traceback)
    if error and (frames := _PYTHON_FRAME.findall(traceback, 0, error.start())):
        module = (error[1] or "").partition(".")[0]
        yield _Crash(error[0], frames + _IMPORTED_FROM.findall(error[0]), module)
    for line, module, importer, stack in _NODE_NO_MODULE.findall(stderr):
        yield _Crash(line, [importer] if importer else stack.split("\n- ")[1:], module)
    for file, line in _NODE_SYNTAX.findall(stderr):
        yield _Crash(line, [unquote(file)])
    for found in _SHELL_ERROR.finditer(stderr):
        yield _Crash(found[0], [found[1]])


def _is_own(file: str, crash: _Crash, command: str, output: Output, began_ns: int) -> bool:
    """Whether the code in `file` is the grader's, and not the model's."""
    if file == "/bin/sh":
        return "/bin/sh" not in command  # Otherwise it may be a shell that runs the reply.
    if _NOT_A_FILE.fullmatch(file):
        # Further in, it is code that the grader gave to `exec`.
        return file not in crash.files[1:] and bool(_HOLDS_CODE.search(command))
    path = output.workspace.folder / file
    if not path.is_file():
        return False
    if not path.is_relative_to(output.workspace.scratch):
        # A newer file is one that the grader wrote, as when it saves the reply to run it.
        return path.stat().st_mtime_ns < began_ns
    is_the_command = path.name in command and not _was_asked_for(path.name, output)
    return is_the_command and output.workspace.is_as_in_fixture(path)


def _was_asked_for(name: str, output: Output) -> bool:
    """Whether the prompt names this script or module's file, so that writing it was the task."""
    if not name:
        return False
    file = Path(name)
    named = re.escape(file.name) if file.suffix else rf"{re.escape(file.name)}\.(?:py|[cm]?js)"
    return any(re.search(rf"\b{named}\b", turn["content"]) for turn in output.turns)
