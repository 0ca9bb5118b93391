"""Every group of commands, in the order in which `--help` lists them."""

from workbench.cli.commands import (
    adopt,
    blame,
    capture,
    experiments,
    gate,
    labelling,
    notes,
    promptdiff,
    reporting,
    starting,
)

GROUPS = [
    each.app
    for each in (
        starting,
        capture,
        notes,
        experiments,
        labelling,
        adopt,
        blame,
        gate,
        reporting,
        promptdiff,
    )
]
