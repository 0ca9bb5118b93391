"""Reads a case's `images`, which a row may give as a path, a data URL or bare base64."""

import base64
import mimetypes
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from workbench.common import limits
from workbench.common.errors import InputError
from workbench.common.fingerprints import digest
from workbench.common.places import with_slashes
from workbench.common.text import one_line, read_bytes, shown
from workbench.scenario.keys.fields import ImageText
from workbench.scenario.model import Image
from workbench.scenario.templates.filling import TemplateError, fill, names_in
from workbench.scenario.templates.values import items_of

# How a file of each type starts.
_STARTS = {"png": b"\x89PNG", "jpeg": b"\xff\xd8\xff", "gif": b"GIF8", "webp": b"RIFF"}
_INLINE = re.compile(r"\s*(?:data:image/[^,]*,|(?=iVBORw0KGg|/9j/|R0lGOD|UklGR)(?=[\w+/=\s]{32}))")
_FILE_NAME = re.compile(r"[^\n\"'`]{1,500}\.(png|jpe?g|gif|webp)", re.IGNORECASE)
_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_NOT_AN_IMAGE = "is not a PNG, JPEG, GIF or WebP image. Convert it."


def read_image(path: Path) -> Image:
    kind = "image/webp" if path.suffix.lower() == ".webp" else mimetypes.guess_type(path)[0]
    if not kind or kind.removeprefix("image/") not in _STARTS:
        raise InputError(f"{shown(path)} {_NOT_AN_IMAGE}", file=path)
    return Image(path, kind, read_bytes(path))


class CaseImages:
    """Makes a case's images for each set of values, and reads each file only once."""

    def __init__(
        self,
        written: Sequence[Path | ImageText],
        read: Callable[[Path], Image],
        rows_file: Path | None = None,
    ) -> None:
        self._written = [read(each) if isinstance(each, Path) else each for each in written]
        self._read, self._beside = read, [rows_file.parent] if rows_file else []
        self._known: dict[tuple[str, Path], Image] = {}
        self._bytes = 0
        texts = (each.text for each in written if isinstance(each, ImageText))
        self.names = list(dict.fromkeys(name for text in texts for name in names_in(text)))

    def of(self, values: Mapping[str, str]) -> tuple[Image, ...]:
        """The case's images for these values. Raises TemplateError."""
        if not self._written:
            return ()
        return tuple(image for each in self._written for image in self._images(each, values))

    def _images(self, written: Image | ImageText, values: Mapping[str, str]) -> Iterator[Image]:
        if isinstance(written, Image):
            yield written
            return
        names = names_in(written.text)
        if missing := [name for name in names if name not in values]:
            raise TemplateError(f"`images` has no value for `{missing[0]}`. Give it one.")
        # A cell may list several images, and an empty one names none.
        listed = items_of(values[names[0]]) if len(names) == 1 else None
        for each in [values] if listed is None else [{names[0]: item} for item in listed]:
            if not names or any(each[name].strip() for name in names):
                text = fill(written.text, {name: each[name].strip() for name in names})
                if (key := (text, written.folder)) not in self._known:
                    self._known[key] = self._image(*key)
                yield self._known[key]

    def _image(self, text: str, folder: Path) -> Image:
        if start := _INLINE.match(text):
            image = _decoded(text[start.end() :])
        elif re.match(r"https?://", text):
            raise TemplateError(
                "`images` fetches no address. Download the image, and give its path."
            )
        elif path := _found(text, [*self._beside, folder]):
            image = replace(self._read(path), from_value=True)
        else:
            where = shown([*self._beside, folder][0])
            raise TemplateError(
                f"there is no image `{one_line(text, 80)}`. Give its path from the folder {where}, "
                "or a data URL."
            )
        self._bytes += len(image.data)
        if self._bytes > limits.IMAGES_BYTES:
            raise TemplateError(
                f"the images so far are larger than the limit of {limits.IMAGES_BYTES:,} bytes. "
                "Scale them down, or split the file."
            )
        return image


def is_an_image(cell: str, folder: Path) -> bool:
    """Whether a value holds an image, or is the path of one that exists."""
    if _INLINE.match(cell):
        return True
    return cell.rstrip()[-5:].lower().endswith(_SUFFIXES) and bool(_found(cell.strip(), [folder]))


def names_an_image(cell: str) -> bool:
    """Whether a value is nothing but an image's path or address."""
    return bool(_FILE_NAME.fullmatch(cell.strip())) and len(cell.split()) == 1


def _found(text: str, folders: list[Path]) -> Path | None:
    name = unquote(text.removeprefix("file://")) if text.startswith("file://") else text
    paths = (folder / os.path.expanduser(with_slashes(name)) for folder in folders)  # noqa: PTH111
    # Unlike `Path`'s methods, these take a cell that is too long to be a path.
    return next((Path(os.path.realpath(x)) for x in paths if os.path.isfile(x)), None)  # noqa: PTH113


def _decoded(text: str) -> Image:
    try:
        data = base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise TemplateError(
            "an image's base64 is damaged, as when a spreadsheet cuts a long cell short. Write it "
            "again, or give a path."
        ) from None
    for kind, start in _STARTS.items():
        if data.startswith(start):
            return Image(Path(f"{digest(data)}.{kind}"), f"image/{kind}", data, from_value=True)
    raise TemplateError(f"the data in `images` {_NOT_AN_IMAGE}")
