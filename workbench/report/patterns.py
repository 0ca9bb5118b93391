"""What `patterns` found, in words and as JSON."""

from collections.abc import Iterator
from typing import Any

from workbench.common.text import count, one_line
from workbench.evidence.leads import ALPHA
from workbench.investigation.patterns.relations import Relation
from workbench.investigation.patterns.search import Lead, Patterns
from workbench.investigation.patterns.words import Unprompted
from workbench.pages.parts import Heading, Part, Rows
from workbench.report.labels import agreements_json, labelled_lines

UNPROMPTED = "Words that the prompt and input never use"
RELATED = "How the wrong values differ"
_SHOWN_WORDS = 20
_RELATIONS = {
    "power_of_ten": "off by a power of ten",
    "day_and_month": "day and month swapped",
    "date_format": "the date in another format",
    "number_format": "the number in another format",
    "sign": "the opposite sign",
    "rounded": "the same once rounded",
    "unexpected_value": "a value where none was expected",
    "missing_value": "no value where one was expected",
}


def sides(found: Patterns) -> tuple[str, str]:
    """What to call the two kinds of reply."""
    return ("bad", "good") if found.samples.basis == "labels" else ("failing", "passing")


def scope_said(found: Patterns) -> str:
    """What was compared."""
    samples, (bad, good) = found.samples, sides(found)
    arm = f" of the {samples.arm} arm" if len(found.batch.design.arms) > 1 else ""
    said = f"{count(found.replies, 'reply', 'replies')}{arm}"
    if found.bad or found.good:
        by = "your labels" if samples.basis == "labels" else "the graders"
        if samples.check:
            by = f"the check `{one_line(samples.check, 40)}`"
        said += f": {found.bad:,} {bad} and {found.good:,} {good}, by {by}"
    sentences = [f"{said}."]
    if repeats := len(samples.runs) - found.replies:
        sentences.append(f"Left out: {count(repeats, 'identical repeat')}.")
    if samples.held_back:
        sentences.append(f"Not read: {count(samples.held_back, 'run')} on held-back rows.")
    if samples.left_out:
        sentences.append(f"Not read: {count(samples.left_out, 'more run')}.")
    return " ".join(sentences)


def leads_said(found: Patterns) -> str:
    """How far to trust the leads, or why there are none."""
    bad, good = sides(found)
    looked_at = count(found.looked_at, "thing")
    if found.leads:
        return (
            f"These stand out from chance among {looked_at} looked at. Test a lead on fresh runs."
        )
    if not (found.bad or found.good):
        if found.samples.basis == "graders":
            return "No reply has passed or failed. Add a grader, or go by labels."
        return "No reply has a label yet. Label some good and some bad, to get leads."
    if not (found.bad and found.good):
        return f"No reply is {good if found.bad else bad}, so there is nothing to compare."
    lead = "other lead" if found.relations else "lead"
    return f"No {lead}. Of the {looked_at} looked at, none stands out from chance."


def lead_said(lead: Lead) -> str:
    trait, yes = lead.trait, lead.present
    subject = one_line(trait.column or ("input" if trait.of_input else "reply"), 30)
    value = f"{trait.value:,.10g}" if not isinstance(trait.value, str) else one_line(trait.value)
    return {
        "case": f"case is {value}",
        "value": f"{subject} {'is' if yes else 'is not'} {value or 'empty'}",
        "tool": f"{'calls' if yes else 'never calls'} {value}",
        "result": f"the result of {subject} {'has' if yes else 'lacks'} “{value}”",
        "cut": "reply is cut short" if yes else "reply is not cut short",
        "phrase": f"{subject} {'has' if yes else 'lacks'} “{value}”",
        "date": f"{subject} {'has' if yes else 'lacks'} a date written {value}",
        "above": f"{subject} is {'above' if yes else 'at most'} {value}",
        "longer": f"{subject} has {'over' if yes else 'at most'} {value} characters",
    }[trait.kind]


def relation_said(relation: Relation) -> str:
    given = "nothing" if relation.given is None else one_line(relation.given, 20)
    return f"{_RELATIONS[relation.kind]} ({one_line(relation.expected, 20)} → {given})"


def relation_count(relation: Relation) -> str:
    return f"{len(relation.runs):,}/{relation.of:,}"


def lead_counts(lead: Lead) -> tuple[str, str]:
    return f"{len(lead.bad):,}/{lead.among[0]:,}", f"{len(lead.good):,}/{lead.among[1]:,}"


def word_counts(found: Patterns, word: Unprompted) -> tuple[str, ...]:
    """How many replies use it, and if any are judged, how many of the bad and of the good."""
    every = f"{len(word.runs):,}/{found.replies:,}"
    if not (found.bad or found.good):
        return (every,)
    return every, f"{word.bad:,}/{found.bad:,}", f"{word.good:,}/{found.good:,}"


def repeated_said(found: Patterns) -> str:
    reply = one_line(found.repeated[0].reply, 60)
    return f"{len(found.repeated):,} {sides(found)[0]} runs gave the same reply: “{reply}”"


def patterns_parts(found: Patterns, everything: bool) -> Iterator[Part]:
    yield Heading(f"{found.batch.name}  {found.batch.file}")
    yield scope_said(found)
    yield from labelled_lines(found.labelled)
    if others := [f"`{one_line(x, 40)}`" for x in found.samples.checks if x != found.samples.check]:
        yield f"`--check` looks at one check: {', '.join(others[:_SHOWN_WORDS])}."
    yield ""
    if found.relations:
        related = [(relation_said(x), relation_count(x), f"R{x.runs[0]}") for x in found.relations]
        yield from (Rows((RELATED.lower(), "failing", "example"), related), "")
    if found.leads:
        rows = [(lead_said(x), *lead_counts(x), f"R{x.bad[0]}") for x in found.leads]
        yield Rows(("lead", *sides(found), "example"), rows)
    yield leads_said(found)
    if found.repeated:
        yield repeated_said(found)
    if words := found.unprompted if everything else found.unprompted[:_SHOWN_WORDS]:
        yield from ("", Heading(UNPROMPTED))
        lines = [(x.word, *word_counts(found, x), f"R{x.runs[0]}") for x in words]
        judged = sides(found) if found.bad or found.good else ()
        yield Rows(("word", "replies", *judged, "example"), lines)
    if more := len(found.unprompted) - len(words):
        yield f"`--all` shows {count(more, 'more word')}."


def patterns_json(found: Patterns) -> dict[str, Any]:
    return {
        "batch": found.batch.name,
        "arm": found.samples.arm,
        "by": found.samples.basis,
        "check": found.samples.check,
        "checks": list(found.samples.checks),
        "replies": found.replies,
        "bad": found.bad,
        "good": found.good,
        "runs_not_read": found.samples.left_out,
        "looked_at": found.looked_at,
        "alpha": ALPHA,
        "leads": [
            {
                "text": lead_said(lead),
                "kind": lead.trait.kind,
                "in": lead.trait.place,
                "column": lead.trait.column,
                "value": lead.trait.value,
                "present": lead.present,
                "bad": len(lead.bad),
                "good": len(lead.good),
                "of": dict(zip(("bad", "good"), lead.among, strict=True)),
                "corrected_p": lead.corrected_p,
                "runs": [f"R{run}" for run in lead.bad],
            }
            for lead in found.leads
        ],
        "relations": [
            {
                "kind": x.kind,
                "text": relation_said(x),
                "of": x.of,
                "runs": [f"R{n}" for n in x.runs],
            }
            for x in found.relations
        ],
        "unprompted": [
            {"word": x.word, "replies": len(x.runs), "bad": x.bad, "good": x.good}
            for x in found.unprompted
        ],
        "agreement": agreements_json(found.labelled),
    }
