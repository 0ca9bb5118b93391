"""Seeded property tests of the ledger's sums and of the TOML that Workbench writes."""

import tomllib
from contextlib import closing
from datetime import UTC
from decimal import Decimal
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.common.money import ZERO, Spend
from workbench.common.toml_writer import toml_lines
from workbench.store import batches, ledger
from workbench.store.database import Store

dollars = st.decimals(0, 1000, places=12)
# Its batch, its reservation, whether that is notional, and how it ends.
calls = st.tuples(
    st.integers(0, 2), dollars, st.booleans(), dollars | st.sampled_from(["unknown", "in flight"])
)


def new_batch(store, number):
    named = dict.fromkeys(("command", "scenario", "file", "fingerprint"), "")
    tables = dict.fromkeys(("options", "design", "files"))
    return batches.create(store, f"uid{number}", account="ab"[number // 2], **named, **tables).id


@settings(max_examples=60)
@given(st.lists(calls, max_size=20), st.randoms())
def test_the_ledger_is_the_exact_sum_of_its_calls_in_any_order(made, random):
    with closing(Store(Path("/nowhere"), create=False)) as store:
        ids = [new_batch(store, number) for number in range(3)]
        reserved = [(ledger.reserve(store, ids[c[0]], None, "run", *c[1:3]), c) for c in made]
        random.shuffle(reserved)
        now, once_dead = Spend(), Spend()
        for call, (batch, worst, notional, ending) in reserved:
            known = isinstance(ending, Decimal)
            if ending != "in flight":
                ledger.settle(store, call, ending if known else None)
                ledger.settle(store, call, ZERO)  # Settling twice changes nothing.
            cost = ending if known else worst
            if batch < 2:
                charged = Spend(cost, cost * (not known), cost * notional)
                now += Spend(reserved=worst) if ending == "in flight" else charged
                once_dead += charged
        assert ledger.committed(store, "a") == now
        assert sum((batches.get(store, each).spend for each in ids[:2]), Spend()) == once_dead
        ledger.write_off_dead(store)
        assert ledger.committed(store, "a") == once_dead
        assert sum(call.cost for call in ledger.calls(store, "a")) == once_dead.cost


awkward = st.text() | st.text("\"'\\\n\r\t #=[]{}\0\x7f\u2028é")
scalars = awkward | st.booleans() | st.integers() | dollars | st.datetimes(timezones=st.just(UTC))
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(awkward, inner), max_leaves=8
)


@settings(max_examples=60)
@given(st.dictionaries(awkward, values, max_size=4))
def test_written_toml_reads_back_the_same(table):
    assert tomllib.loads(toml_lines(table), parse_float=Decimal) == table
