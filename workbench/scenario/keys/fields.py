"""The kinds of value that a scenario file holds. Paths are relative to the file that holds them."""

import glob
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    WrapValidator,
)
from pydantic.json_schema import SkipJsonSchema

from workbench.common import limits
from workbench.common.errors import suggest
from workbench.common.places import with_slashes
from workbench.common.text import one_line, read_text, shown
from workbench.scenario.templates.filling import PLACEHOLDER
from workbench.scenario.templates.values import Value, names_a_file


@dataclass(frozen=True)
class FilePattern:
    folder: Path
    text: str

    def files(self) -> list[Path]:
        """The files that it matches now. A folder stands for all the files in it."""
        matches = [self.folder / self.text]
        if not matches[0].exists():
            # Path.glob refuses absolute patterns, and takes a bracket in a plain name for one.
            names = glob.glob(self.text, root_dir=self.folder, recursive=True)  # noqa: PTH207
            matches = [self.folder / name for name in names]
        files = [f for match in matches for f in (match, *match.rglob("*")) if f.is_file()]
        return sorted(f.resolve() for f in files if "__pycache__" not in f.parts)


@dataclass(frozen=True)
class ImageText:
    """An entry of `images` that is no plain path: it has {{names}} to fill, or is a data URL."""

    folder: Path
    text: str


class MatchedFiles(list[Path]):
    """A list of files that remembers its patterns, so that a batch can notice a new match."""

    def __init__(self, files: Iterable[Path] = (), patterns: Iterable[FilePattern] = ()) -> None:
        super().__init__(files)
        self.patterns = list(patterns)


def folder_of(info: ValidationInfo) -> Path:
    """The folder of the file being read."""
    return Path(info.context["folder"]) if info.context else Path.cwd()


def _located(what: str, test: Callable[[Path], bool]) -> BeforeValidator:
    def locate(value: object, info: ValidationInfo) -> Path:
        return _locate(value, info, what, test)

    return BeforeValidator(locate)


def _locate(value: object, info: ValidationInfo, what: str, test: Callable[[Path], bool]) -> Path:
    if not isinstance(value, str | Path) or not value:
        raise ValueError(f"should be the path of a {what}, in quotes")
    written = Path(with_slashes(str(value)))
    try:
        path = (folder_of(info) / written.expanduser()).resolve()
        if test(path):
            return path
    except (OSError, RuntimeError) as error:  # Too long a name, a loop of links, a bad ~user.
        cause = getattr(error, "strerror", error)
        problem = f"`{one_line(str(value), 60)}` cannot be opened: {cause}".rstrip(".")
        raise ValueError(f"{problem}.{_not_the_text(value)}") from None
    if path.exists():
        raise ValueError(f"{shown(path)} is not a {what}")
    beside = sorted(each.name for each in path.parent.glob("*") if test(each))
    hint = suggest(path.name, beside, f"{what}s there")
    raise ValueError(f"the {what} {shown(path)} does not exist. {hint}{_not_the_text(value)}")


def _image(value: object, info: ValidationInfo) -> Path | ImageText:
    if isinstance(value, str) and (PLACEHOLDER.search(value) or value.startswith("data:")):
        return ImageText(folder_of(info), value)
    return _locate(value, info, "file", Path.is_file)


def _not_the_text(value: object) -> str:
    return " Give the path of a file that holds the text." if str(value).count(" ") > 1 else ""


def _globbed(value: object, _: object, info: ValidationInfo) -> list[Path]:
    patterns = _listed(value)
    if not isinstance(patterns, list) or not all(isinstance(p, str | Path) for p in patterns):
        raise ValueError('should be a list of paths or patterns, such as ["checks/*.py"]')
    given = [FilePattern(folder_of(info), with_slashes(str(each))) for each in patterns]
    found: list[Path] = []
    for pattern in given:
        if not (files := pattern.files()):
            raise ValueError(f"`{pattern.text}` matches no file in {shown(pattern.folder)}")
        found += files
    return MatchedFiles(dict.fromkeys(found), given)


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _can_be_shown(rate: object) -> object:
    if isinstance(rate, int | float) and 1 < rate < 100:
        raise ValueError(f"is a share of the runs. For {rate:g}%, write {rate / 100:g}")
    if rate in (1, 100):
        raise ValueError(
            "must be below 1, since no number of runs shows that every run passes. Write 0.99, "
            "which takes about 300 runs, or 0.9, which takes about 30"
        )
    return rate


def _exact(value: object) -> object:
    return Decimal(str(value)) if type(value) in (int, float) else value


def plain(value: Any) -> Any:
    """A TOML value as JSON would hold it."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [plain(each) for each in value]
    if isinstance(value, Decimal | float):
        if not math.isfinite(value):
            raise ValueError("should be a finite number")
        return float(value)
    return value if value is None or isinstance(value, str | int) else str(value)


def _value(data: object, info: ValidationInfo) -> str:
    if isinstance(data, str):
        return data
    if isinstance(data, dict) and names_a_file(data):
        file = _locate(data["file"], info, "file", Path.is_file)
        return Value.of(read_text(file), file)
    plain(data)  # Refuses nan and inf, which no fingerprint can hold.
    return Value.of(data)


def _as_cells(value: object) -> object:
    """One value or several, each as the text that a cell would hold."""
    values = value if isinstance(value, list) else [value]
    return [str(each).lower() if isinstance(each, bool) else str(each) for each in values]


def _pattern(value: str) -> str:
    import regex  # Slow to import, and many commands read no pattern.

    try:
        regex.compile(PLACEHOLDER.sub("1", value))
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"`{value}` is not a valid pattern: {error}") from None
    if "\b" in value:
        raise ValueError("holds a backspace. Write a pattern with \\b in 'single quotes'")
    return value


def _inside(value: str) -> str:
    path = Path(with_slashes(value))
    if path.is_absolute() or ".." in path.parts:
        raise ValueError("should be a path inside the run's folder, such as out/plan.json")
    return path.as_posix()


_STRINGS = WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}})

Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(_listed), _STRINGS]
Cells = Annotated[list[str], Field(min_length=1), BeforeValidator(_as_cells), WithJsonSchema({})]
Pattern = Annotated[Text, AfterValidator(_pattern)]
Patterns = Annotated[list[Pattern], BeforeValidator(_listed), _STRINGS]
File = Annotated[Path, _located("file", Path.is_file)]
Files = Annotated[list[File], BeforeValidator(_listed), _STRINGS]
Images = Annotated[
    list[Annotated[Path | ImageText, PlainValidator(_image)]], BeforeValidator(_listed), _STRINGS
]
Folder = Annotated[Path, _located("folder", Path.is_dir)]
FileOrFolder = Annotated[Path, _located("file or folder", Path.exists)]
# Where the file that holds a table lies: a command's $WORKBENCH_SCENARIO_DIR. No file sets it.
OwnFolder = Annotated[
    SkipJsonSchema[Path],
    AfterValidator(lambda given, info: folder_of(info) if info.context else given),
    Field(validate_default=True),
]
Globs = Annotated[list[Path], WrapValidator(_globbed), _STRINGS]
RunPath = Annotated[Text, AfterValidator(_inside)]
Dollars = Annotated[
    Decimal,
    Field(ge=0, le=limits.USD),
    BeforeValidator(_exact),
    WithJsonSchema({"type": "number", "minimum": 0}),
]
Number = Annotated[float, Field(allow_inf_nan=False)]
Tolerance = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(gt=0, lt=1)]
MinPass = Annotated[Number, Field(gt=0, le=0.999), BeforeValidator(_can_be_shown)]
DefectRate = Annotated[Number, Field(ge=0.001, lt=1)]
Seconds = Annotated[Number, Field(gt=0)]
Whole = Annotated[int, Field(ge=0, le=10**9)]
Positive = Annotated[int, Field(ge=1, le=10**9)]
Table = Annotated[dict[str, Any], BeforeValidator(plain)]
Vars = dict[str, Annotated[str, PlainValidator(_value), WithJsonSchema({})]]
