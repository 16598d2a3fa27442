"""Judges a finished entry by the rules of the suite's own driver."""

import re
from collections import Counter

from jobs import Job

LINE_KINDS = {
    "success": re.compile(r"^\s*No [Ee]rrors\s*$"),
    "skip": re.compile(r"^\s*Test Skipped\s*$"),
    "warning": re.compile(r"^(MPICH: |WARNING: |(Abort.*)?application called MPI_Abort)"),
    "ignored": re.compile(r"FORTRAN STOP\s*$"),
}


def _kind(line: str) -> str:
    return next((kind for kind, pattern in LINE_KINDS.items() if pattern.search(line)), "stray")


def failure(result_test: str, job: Job) -> str | None:
    """Why `job` fails the check that its entry names, or None if it passes."""
    if job.timed_out:
        return "timed out"
    lines = Counter(map(_kind, job.output.splitlines()))
    # A second "No Errors" means that the ranks ran as separate jobs.
    stray = "unexpected output" if lines["stray"] or lines["success"] > 1 else None
    silent = None if lines["success"] else "did not print 'No Errors'"
    unfinished = None if lines["skip"] else silent
    warned = "printed a warning" if lines["warning"] else None
    succeeded = None if job.status else "exit status 0, where a failure is expected"
    checks = {
        "TestNormal": [job.failure(), stray, warned, unfinished],
        "TestAllowWarnings": [job.failure(), stray, unfinished],
        "TestStatus": [succeeded, stray],
        "TestStatusNoErrors": [succeeded, stray, silent],
        "TestErrFatal": [succeeded],
    }
    return next(filter(None, checks[result_test]), None)
