"""The arithmetic behind the published score."""

import tempfile
import unittest
from pathlib import Path

import score
from cases import Case
from samples import Samples

CASE = Case("latency", "round_trip", 8, 2)


def timed(**times):
    samples = Samples()
    for distance, time in times.items():
        samples.add(CASE, distance, time, time, 100 * time)
    return samples


class Score(unittest.TestCase):
    def test_the_best_peer_is_chosen_at_each_distance(self):
        peers = [timed(near=2, far=30), timed(near=5, far=12)]
        self.assertEqual(score.ratios(CASE, timed(near=1, far=4), peers), {"near": 2, "far": 3})

    def test_a_distance_that_any_library_missed_is_not_compared(self):
        peers = [timed(near=9, far=9), timed(far=2)]
        self.assertEqual(score.ratios(CASE, timed(near=1), peers), {})
        self.assertIn(str(CASE), score.summary({CASE: {}})[-1])

    def test_ratios_are_capped_and_families_weigh_the_same(self):
        compared = {
            Case("a", "x", 1, 2): {"near": 100, "far": 50},
            Case("a", "x", 2, 2): {"near": 1},
            Case("b", "x", 1, 2): {"far": 0.5},
        }
        self.assertAlmostEqual(score.family_figures(compared)["a"], 2)
        self.assertIn("**1.00**", score.summary(compared)[0])

    def test_saving_keeps_the_distances_of_earlier_runs(self):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "peer.json")
            timed(near=1).save(path)
            timed(far=3).save(path)
            self.assertEqual(Samples.load(path).medians(CASE), {"near": 1, "far": 3})
