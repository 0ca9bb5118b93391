"""The one door for views: plan, start, resume, regrade and read. It prints nothing."""
