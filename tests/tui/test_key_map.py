"""A key means the same on every screen, and the main screen has few."""

import pkgutil
from collections import Counter, defaultdict
from importlib import import_module

from textual.binding import Binding
from textual.dom import DOMNode

import workbench.tui
from workbench.tui.commands import COMMANDS
from workbench.tui.screens.palette import PaletteEntry, matching

# These go into, out of and around whatever has the focus, as in any program.
MOVING = {"enter", "escape", "tab", "up", "down", "left", "right", "ctrl+s"}


def bindings_by_class():
    for found in pkgutil.walk_packages(workbench.tui.__path__, "workbench.tui."):
        for name, each in vars(import_module(found.name)).items():
            is_its_own = isinstance(each, type) and each.__module__ == found.name
            if is_its_own and issubclass(each, DOMNode):
                yield name, [*Binding.make_bindings(vars(each).get("BINDINGS", []))]


def test_a_key_has_one_meaning_on_all_screens():
    meanings = defaultdict(dict)
    for owner, bindings in bindings_by_class():
        uses = Counter(each.key for each in bindings)
        assert [key for key in uses if uses[key] > 1] == [], owner
        for each in (each for each in bindings if each.key not in MOVING):
            assert each.description, f"{owner} must say what {each.key} means"
            meanings[each.key][owner] = each.description
    assert {"MainScreen", "RowsScreen"} <= meanings["o"].keys()
    assert {key: its for key, its in meanings.items() if len(set(its.values())) > 1} == {}


def test_the_main_screen_has_few_keys_and_the_palette_finds_every_command_by_its_title():
    assert sum(bool(each.key) for each in COMMANDS.values()) <= 15
    entries = [
        PaletteEntry(x.title, x.help, print, possible=bool(x.key)) for x in COMMANDS.values()
    ]
    assert [matching(entries, each.title)[0] for each in entries] == entries
    assert [each.title for each in matching(entries, "RIVAL fixes")] == ["Race"]
    assert all(each.possible for each in matching(entries, ""))
