"""The most tokens that a file can have, where its bytes show that. Only small ones are opened."""

import base64
import re
import zlib
from contextlib import suppress

from workbench.wire.bounded import WHOLE_CONTEXT, values_at
from workbench.wire.model import Json

# Where the APIs keep the bytes of a file that a request carries: as base64, or in a data URL.
_DATA = ("source.data", "file_data", "file.file_data")
_PACKED = re.compile(rb"/(?:Flate|LZW|ASCII85|ASCIIHex|RunLength|Brotli)Decode")


def tokens_of_file(part: Json, page_tokens: int) -> int:
    """The tokens of a content part's file beyond its bytes, or WHOLE_CONTEXT if they are unknown.

    `page_tokens` is for the picture that a provider takes of each page.
    """
    if next(values_at(part, "source.type"), None) in ("text", "content"):
        return 0
    data = next((each for path in _DATA for each in values_at(part, path)), None)
    if not isinstance(data, str) or len(data) > WHOLE_CONTEXT:
        return WHOLE_CONTEXT
    if data.startswith("data:text/plain"):
        return 0
    with suppress(ValueError):
        if (content := base64.b64decode(data.rpartition(",")[2])).startswith(b"%PDF"):
            return min(_tokens_of_pdf(content, page_tokens), WHOLE_CONTEXT)
    return WHOLE_CONTEXT


def _tokens_of_pdf(content: bytes, page_tokens: int) -> int:
    """The most tokens that a PDF can have.

    Pages can share their text, so each is taken to show all that the file unpacks to.
    """
    unpacked, streams = bytearray(content), 0
    for start in re.finditer(rb"(?<!end)stream\r?\n", content):
        with suppress(zlib.error):
            rest = memoryview(content)[start.end() :]
            unpacked += zlib.decompressobj().decompress(rest, WHOLE_CONTEXT)
            streams += 1
        if len(unpacked) > WHOLE_CONTEXT:
            break
    # Pages and text may hide in a stream that is packed in another way, or encrypted.
    if streams < len(_PACKED.findall(content)) or b"/Encrypt" in content:
        return WHOLE_CONTEXT
    pages = len(re.findall(rb"/Type\s*/Page\b", unpacked))
    return max(pages, 1) * (page_tokens + len(unpacked))
