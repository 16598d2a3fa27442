"""MPICH's test suite: building it, reading its lists and judging its programs."""
