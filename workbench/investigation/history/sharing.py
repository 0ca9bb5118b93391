"""Decides how much of a prompt's diff the notebook may hold, since people commit that."""

import re
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.git import git, git_or_nothing
from workbench.common.places import STORE
from workbench.common.text import count, shortened
from workbench.scenario.difference import Line
from workbench.scenario.rows.given_away import plain_words

_MOST_CHARS, _LINE_CHARS = 1200, 400
# So many words in a row are taken to be copied from a cell, and not to be there by chance.
_COPIED_WORDS = 8
# A shorter value, such as a number, may be in a prompt by chance.
_TELLING_CHARS = 6
# Labels are named in prompts. A column is taken to hold labels if it has no more values than this.
_MOST_LABELS = 100
_LIKE_A_KEY = re.compile(r"(?=[\w+/-]*\d)(?=[\w+/-]*[A-Za-z])(?<![\w+/-])[\w+/-]{24,}")


def brief(lines: Sequence[Line]) -> str:
    """The changed lines alone, as many as fit. What looks like a key or a token is masked."""
    changed = [_LIKE_A_KEY.sub("[hidden]", line) for line, tone in lines if tone != "quiet"]
    kept: list[str] = []
    for line in (shortened(each, _LINE_CHARS) for each in changed):
        if sum(map(len, kept)) + len(line) > _MOST_CHARS:
            kept.append(f"  … and {count(len(changed) - len(kept), 'more line')}")
            break
        kept.append(line)
    return "\n".join(kept)


def holds_a_row(
    texts: Iterable[str], rows: Sequence[Mapping[str, str]], inputs: Collection[str]
) -> bool:
    """Whether the texts hold a row's cell, or a stretch of one. `inputs` are the cells sent.

    It errs towards yes, which costs only a diff.
    """
    words = [word for text in texts for word in plain_words(text)]
    vocabulary, whole = set(words), f" {' '.join(words)} "
    stretches = set(_stretches(words))
    columns = Counter(pair for cells in rows for pair in cells.items())
    values = Counter(column for column, _ in columns)
    for (column, cell), times in columns.items():
        if len(own := plain_words(cell)) >= _COPIED_WORDS:
            if not stretches.isdisjoint(_stretches(own)):
                return True
        elif own and vocabulary.issuperset(own) and f" {' '.join(own)} " in whole:
            is_label = values[column] <= _MOST_LABELS and (times > 1 or _is_one_word(cell))
            if cell in inputs or (len(cell) >= _TELLING_CHARS and not is_label):
                return True
    return False


def would_be_committed(root: Path, names: Iterable[str]) -> bool:
    """Whether all these files are in the repository, and git ignores none. They need not exist."""
    paths = [str((root / name).resolve()) for name in names]
    # The store is always ignored, so any other answer than its name means no, as a failure does.
    store = f"{STORE}/locks"
    asked = ("check-ignore", "--", store, *paths)
    if git_or_nothing(root, "rev-parse", "--show-toplevel"):
        return git_or_nothing(root, *asked) == store
    # Before there is a repository, a .gitignore still says what will stay out of it.
    with tempfile.TemporaryDirectory() as empty:
        try:
            git(root, "init", "--quiet", "--bare", empty)
            return git(root, *asked, GIT_DIR=empty, GIT_WORK_TREE=str(root)) == store
        except (InputError, OSError):
            return False


def _stretches(words: Sequence[str]) -> Iterable[tuple[str, ...]]:
    return zip(*(words[at:] for at in range(_COPIED_WORDS)), strict=False)


def _is_one_word(cell: str) -> bool:
    return cell.replace("_", "").isalpha()
