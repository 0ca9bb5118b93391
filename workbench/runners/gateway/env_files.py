"""Finds the `.env` files with which a program could get round its gateway."""

import os
from collections.abc import Iterator

from workbench.common.doubts import Doubt
from workbench.common.variables import Variables, env_files_around
from workbench.runners.environment import is_providers_key
from workbench.scenario.settings import GatewayKeys, Settings
from workbench.wire.table import PROVIDERS


def doubts_on_env_files(settings: Settings) -> Iterator[Doubt]:
    """A doubt for each file that has an address which the gateway sets, or a key that it withholds.

    The key of a provider that it serves does no harm alone: the gateway refuses a call with it.
    """
    if not isinstance(keys := settings.model_keys, GatewayKeys):
        return
    addresses = {name for each in PROVIDERS.values() for name in each.url_variables}
    addresses.update(filter(None, (each.base_url_env for each in keys.tables.values())))
    expected = {each.key_variable for each in PROVIDERS.values()}
    expected.update(keys.secret_variables, settings.pass_env)
    # A program looks beside its code, and in the copy of the fixture in which it runs.
    folders = [settings.folder, settings.fixture, *(file.parent for file in settings.files)]
    found = (file for x in dict.fromkeys(folders) if x for file in env_files_around(x))
    for file in dict.fromkeys(found):
        names = Variables([file]).names_in_files
        risky = {x for x in names - expected if x in addresses or is_providers_key(x)}
        if risky:
            yield Doubt(
                "gateway_bypassed",
                f"{os.path.relpath(file, settings.folder)} sets ${', $'.join(sorted(risky))}. If "
                "the program loads that file, its calls can go round the gateway, uncounted and "
                "uncapped. Move those lines out of it, or name each such provider under "
                "[gateway.providers] and give its address as `base_url`.",
            )
