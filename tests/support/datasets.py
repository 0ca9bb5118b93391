"""A dataset of tickets, and a model that answers each row as a test tells it to."""

import re

KINDS = ("billing", "shipping", "account", "other")
DATASET = """
[[case]]
name = "triage"
kind = "target"
dataset = "tickets.csv"
prompt = "{{ticket}}"
graders = [{ equals = "{{expected}}", ignore_case = true }]
"""


def tickets(project, rows):
    """Row n expects KINDS[n % 4], and came by e-mail if it is in the first half."""
    lines = [
        f"Ticket {n}.,{KINDS[n % 4]},{'e-mail' if n < rows / 2 else 'chat'}" for n in range(rows)
    ]
    project.write("tickets.csv", "\n".join(["Ticket,Expected,Channel", *lines]) + "\n")


def row_in(prompt):
    return int(re.search(r"Ticket (\d+)", prompt)[1])


def answering(baseline, proposed=None, marker="FIX"):
    """Each arm is a function from a row's number to whether it gets that row right."""

    def answer(received):
        row = row_in(received.prompt)
        right = (proposed if marker in received.system else baseline)(row)
        return KINDS[(row if right else row + 1) % 4]

    return answer
