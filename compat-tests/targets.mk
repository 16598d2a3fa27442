# Outside suites and benchmarks, run on target/prefix. ARGS reaches the runner: try ARGS=--help.
.PHONY: conformance imb launchers mpi4py substitution bench test-runners

conformance imb launchers substitution: all
	compat-tests/$@.py $(ARGS)

mpi4py: all
	compat-tests/python_bindings.py $(ARGS)

bench: all
	benches/run $(ARGS)

test-runners:
	PYTHONPATH=compat-tests:benches python3 -m unittest -q test_runners test_score
