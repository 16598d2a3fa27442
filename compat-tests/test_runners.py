"""A runner that passes what it should fail hides every other bug."""

import tempfile
import unittest
from pathlib import Path

import jobs
from mpich_suite import entries, verdict


def finished(output, status=0, timed_out=False):
    return jobs.Job(status, output, 1, timed_out)


def entry(line):
    return entries.parse(Path("coll"), line.split())


class Jobs(unittest.TestCase):
    def test_a_job_that_hangs_is_ended(self):
        self.assertEqual(jobs.run(["sleep", "600"], 0.05, {}).failure(), "timed out")

    def test_a_job_must_name_the_library_under_test(self):
        job = finished("cohort: 1.0 /ours/lib/libmpi.so.12\n/theirs/lib/libmpi.so.12\n")
        self.assertIsNone(job.failure_on(Path("/ours")))
        self.assertIsNotNone(job.failure_on(Path("/theirs")))


class Verdicts(unittest.TestCase):
    def test_each_check_accepts_only_its_own_outcomes(self):
        outcomes = {
            "clean": finished(" No Errors\n"),
            "skipped": finished("Test Skipped\n"),
            "silent": finished(""),
            "twice": finished(" No Errors\n No Errors\n"),
            "noisy": finished("oops\n No Errors\n"),
            "warned": finished("WARNING: oops\n No Errors\n"),
            "clean failure": finished(" No Errors\n", 1),
            "silent failure": finished("", 1),
            "noisy failure": finished("oops\n", 1),
            "hung": finished(" No Errors\n", 1, timed_out=True),
        }
        accepted = {
            "TestNormal": {"clean", "skipped"},
            "TestAllowWarnings": {"clean", "skipped", "warned"},
            "TestStatus": {"clean failure", "silent failure"},
            "TestStatusNoErrors": {"clean failure"},
            "TestErrFatal": {"clean failure", "silent failure", "noisy failure"},
        }
        for check, expected in accepted.items():
            passed = {name for name, job in outcomes.items() if not verdict.failure(check, job)}
            self.assertEqual(passed, expected, check)


class Entries(unittest.TestCase):
    def test_options_are_read(self):
        parsed = entry("bcast 4 arg=-n=1 arg=-v env=A=b timeLimit=420 mem=1.2")
        self.assertEqual(str(parsed), "coll/bcast 4 -n=1 -v A=b")
        self.assertEqual((parsed.seconds, parsed.gigabytes, parsed.heavy), (420, 1.2, True))

    def test_only_mpich_settings_make_no_difference(self):
        self.assertEqual(entry("bcast 4 env=MPIR_CVAR_A=1"), entry("bcast 4"))
        self.assertNotEqual(entry("bcast 4 env=A=1"), entry("bcast 4"))

    def exclude(self, text):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "exclusions.txt")
            path.write_text(text)
            found = entries.exclusions([entry("bcast 4"), entry("bcast 8")], path)
        return {str(excluded): reason for excluded, reason in found.items()}

    def test_an_exclusion_names_a_program_or_an_entry(self):
        self.assertEqual(len(self.exclude("# note\n\ncoll/bcast # why")), 2)
        self.assertEqual(self.exclude("coll/bcast 8 # why"), {"coll/bcast 8": "why"})

    def test_a_stale_or_unexplained_exclusion_is_an_error(self):
        self.assertRaisesRegex(SystemExit, "names no entry", self.exclude, "coll/bcas # why")
        self.assertRaisesRegex(SystemExit, "has no reason", self.exclude, "coll/bcast")
