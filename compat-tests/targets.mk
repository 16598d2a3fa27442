# Outside suites and benchmarks, run on target/prefix. ARGS reaches the runner: try ARGS=--help.
.PHONY: conformance imb launchers mpi4py substitution bench test-runners
.PHONY: conformance-tcp verbs bench-network
.PHONY: apps installation rsmpi

apps conformance imb launchers substitution: all
	compat-tests/$@.py $(ARGS)

conformance-tcp: all
	for nodes in 2 3; do COHORT_NODES=$$nodes COHORT_NETWORK=tcp compat-tests/conformance.py $(ARGS) || exit; done

verbs: all
	compat-tests/verbs.py $(ARGS)

bench-network: all
	PYTHONPATH=compat-tests python3 benches/network.py $(ARGS)

installation: dist
	compat-tests/$@.py $(ARGS)

rsmpi: all
	compat-tests/rsmpi/run

mpi4py: all
	compat-tests/python_bindings.py $(ARGS)

bench: all
	benches/run $(ARGS)

# These two say that they were skipped on a machine without a GPU.
.PHONY: test-gpu bench-gpu
test-gpu: all
	compat-tests/gpu.py $(ARGS)

bench-gpu: all
	PYTHONPATH=compat-tests python3 benches/gpu_bench.py $(ARGS)

test-runners:
	PYTHONPATH=compat-tests:benches python3 -m unittest -q test_runners test_score

# Jobs of unlike ranks. Those that are not of this machine's kind run under qemu-user.
MACHINES = x86_64 s390x aarch64
.PHONY: cross-prefixes test-mixed bench-swap

cross-prefixes: all
	for machine in $(MACHINES); do $(MAKE) TARGET=$$machine-unknown-linux-gnu || exit; done

test-mixed: cross-prefixes
	tests/with-tools compat-tests/mixed.py --machines $(MACHINES) $(ARGS)

bench-swap: all
	target/prefix/bin/mpicc -O2 -o target/swap benches/swap.c
	target/swap
