"""A class name has one meaning in the whole source."""

import re
from collections import Counter


def test_no_two_classes_have_the_same_name(request):
    files = (request.config.rootpath / "workbench").rglob("*.py")
    source = "\n".join(file.read_text() for file in files)
    names = Counter(re.findall(r"^class (\w+)", source, re.MULTILINE))
    assert names["InputError"] == 1
    assert [name for name, times in names.items() if times > 1] == []
