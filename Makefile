CARGO ?= cargo
# A TARGET in the environment may be meant for something else.
CROSS := $(if $(filter command line,$(origin TARGET)),$(filter-out $(shell uname -m)-unknown-linux-gnu,$(TARGET)))
BUILD := $(or $(CARGO_TARGET_DIR),target)$(CROSS:%=/%)/release
RELEASE = cohort-$(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)-linux-$(shell uname -m)

ifneq ($(CROSS),)
override CARGO := tools/cross $(CROSS) $(CARGO)
CC := tools/cross $(CROSS) $(subst -unknown,,$(CROSS))-gcc
FC := $(CC:%-gcc=%-gfortran)
unexport CC FC
endif

.PHONY: all install dist demo test stress lint generate clean

all: $(BUILD)/libempty.so
	$(CARGO) build --release
	$(CARGO) build --profile audit --package cohort-audit
	@$(MAKE) --no-print-directory fortran
	packaging/lay-out "$(BUILD)" target$(CROSS:%=/%)/prefix

$(BUILD)/libempty.so:
	mkdir -p $(@D)
	$(CC) -shared -nostdlib -o $@ -x c /dev/null

# The shell reads both names from its environment, so spaces and quotes in them stay text.
install: all
	packaging/lay-out "$(BUILD)" "$$DESTDIR$${PREFIX:?say where, as in make install PREFIX=/opt/cohort}"

dist: all
	$(if $(CROSS),$(error dist packs only this machine's own build))
	rm -rf target/dist
	packaging/lay-out "$(BUILD)" target/dist/$(RELEASE)
	cd target/dist && tar --owner=0 --group=0 --remove-files -czf $(RELEASE).tar.gz $(RELEASE)
	tools/python -m hatchling build --target wheel --directory target/dist

demo: all
	target/prefix/bin/mpicc -O2 -o target/pi examples/pi.c
	target/prefix/bin/mpiexec -n 4 target/pi

test: all test-runners
	tests/with-tools true
	$(CARGO) test

stress: all
	$(CARGO) test --test stress -- --ignored --nocapture --test-threads 1 $(ARGS)

lint:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets -- -D warnings
	tools/python -m ruff check
	tools/python -m ruff format --check
	tools/python -m mypy

generate:
	tools/python tools/generate/generate.py

clean:
	$(CARGO) clean
	rm -rf target

include fortran/targets.mk
include compat-tests/targets.mk
