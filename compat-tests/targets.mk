# Outside suites and benchmarks, run on target/prefix. ARGS reaches the runner: try ARGS=--help.
.PHONY: conformance imb substitution

conformance imb substitution: all
	compat-tests/$@.py $(ARGS)
