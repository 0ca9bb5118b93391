"""Grades an edit plan on which seconds of the video it keeps."""


def grade(output):
    try:
        clips = sorted((float(clip["start"]), float(clip["end"])) for clip in output.json["keep"])
    except (AssertionError, LookupError, TypeError, ValueError):
        # A malformed plan is another fault. Counting it would support the wrong hypothesis.
        output.no_signal("plan.json lists no clips")

    start, end = float(output.vars["warning_start"]), float(output.vars["warning_end"])
    assert any(a < end and b > start for a, b in clips), "the warning is cut"

    kept_until = start
    for a, b in clips:
        if a <= kept_until:
            kept_until = max(kept_until, b)
    assert kept_until >= end, "only part of the warning is kept"
