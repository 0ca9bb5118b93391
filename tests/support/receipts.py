"""A dataset of receipts, and a model that reads their fields with chosen mistakes."""

import json
import re

FIELDS = '[{ fields = ["vendor", "date", "total"] }]'


def receipt(row):
    date = f"2026-{row % 5 + 1:02}-{row % 7 + 6:02}"
    return {"vendor": f"Shop {row}", "date": date, "total": f"{row + 11}.37"}


def in_cents(row):
    return {"total": f"{row + 11}37"}


def swapped(row):
    year, month, day = receipt(row)["date"].split("-")
    return {"date": f"{year}-{day}-{month}"}


def mostly_totals(row):
    return in_cents(row) if row % 2 else swapped(row) if row % 6 == 0 else None


def write_receipts(project, rows, baseline, proposed=None, graders=FIELDS, kind="target"):
    """Returns their case. Each arm is a function from a row's number to its wrong fields."""
    lines = [json.dumps({"text": f"Receipt {n}.", **receipt(n)}) for n in range(rows)]
    project.write("receipts.jsonl", "\n".join(lines))

    def answer(received):
        row = int(re.search(r"Receipt (\d+)", received.prompt)[1])
        arm = proposed if re.search("FIX|BROKEN", received.system) else baseline
        return json.dumps(receipt(row) | (arm(row) or {}))

    project.server.answer = answer
    return (
        f'[[case]]\nname = "receipts"\nkind = "{kind}"\ndataset = "receipts.jsonl"\n'
        f'prompt = "{{{{text}}}}"\ngraders = {graders}\n'
    )
