# make          build Kohort; with MPI=no, for one rank only
# make install  put it under PREFIX; see docs/installing.md
# make demo     build Kohort and run its demo, which ends with a page to open
# make check    run every linter and the quick tests
# make test     run every linter and test
# make boards   build the firmware, run it on emulated boards, and check its figures
# make bench    time Kohort beside its peers; ROWS="name …" picks rows, SEED=n the inputs, and
#               KOHORT=path the program
MPI = yes
PREFIX ?= /usr/local
BINDIR = $(PREFIX)/bin
LIBDIR = $(PREFIX)/lib
INCLUDEDIR = $(PREFIX)/include
DATADIR = $(PREFIX)/share
VENV ?= .venv
PYTHON := $(VENV)/bin/python
TEST_JOBS ?= 2
# The tests of one file share fixtures and build directories, so they stay in one process.
PARALLEL_PYTEST = $(PYTHON) -m pytest --numprocesses=$(TEST_JOBS) --dist=loadfile
CARGO_FOR_TESTS = RUSTC_WRAPPER="$(or $(RUSTC_WRAPPER),$(CURDIR)/scripts/rustc-quick-tests)" cargo
# The boards' scripts install the same targets and write the same files, so only one runs at a time.
BOARD_PYTHON = flock core/boards $(PYTHON)

# The recipes and the tests look here, whatever Cargo's own settings say.
export CARGO_TARGET_DIR := $(CURDIR)/target
BUILT := target/release
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
COMPLETIONS := bash-completion/completions/kohort zsh/site-functions/_kohort fish/vendor_completions.d/kohort.fish

.PHONY: always build install uninstall demo check test test-program lint bench bench-quality bench-scale bench-sharpness boards board-tools soak
.PHONY: build-tests test-rust lint-scripts lint-viewer lint-workspace lint-kiddo lint-boards
.PHONY: header test-tools test-visualizers test-lammps-examples test-crates test-aarch64 test-debian test-mpich

build: $(BUILT)/share

# `install` asks Cargo only if a source is newer than the build, so `make && sudo make install`
# needs none as root. Cargo leaves the program alone if a change does not concern it, hence the
# touch.
SOURCES = $(shell find Cargo.* configs/paper core/Cargo.toml core/src driver -name node_modules -prune -o -type f -print)
target/release/kohort: $(if $(filter install,$(MAKECMDGOALS)),$(SOURCES),always)
ifeq ($(MPI),no)
	@scripts/packages build
	cargo build --release --locked --no-default-features
else
	@scripts/packages build mpi
	cargo build --release --locked
endif
	@touch $@

# These are made with the build, since under sudo the program may not find its libraries.
$(BUILT)/share: $(BUILT)/kohort
	rm -rf $@.draft $@
	$< manual $@.draft/man/man1
	mkdir -p $(dir $(COMPLETIONS:%=$@.draft/%))
	$< completions bash >$@.draft/$(word 1,$(COMPLETIONS))
	$< completions zsh >$@.draft/$(word 2,$(COMPLETIONS))
	$< completions fish >$@.draft/$(word 3,$(COMPLETIONS))
	mv $@.draft $@

install: $(BUILT)/share
	install -D -t "$(DESTDIR)$(BINDIR)" $(BUILT)/kohort
	install -D -t "$(DESTDIR)$(LIBDIR)" $(BUILT)/libkohort.so
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" include/kohort.h include/kohort.f90
	sed $(foreach name,PREFIX LIBDIR INCLUDEDIR VERSION,-e 's|@$(name)@|$($(name))|') include/kohort.pc.in \
		| install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/kohort.pc"
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/man/man1" $</man/man1/*
	for file in $(COMPLETIONS); do install -D -m 644 $</$$file "$(DESTDIR)$(DATADIR)/$$file" || exit; done

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/kohort" "$(DESTDIR)$(INCLUDEDIR)"/kohort.h "$(DESTDIR)$(INCLUDEDIR)"/kohort.f90
	rm -f $(addprefix "$(DESTDIR)$(LIBDIR)"/,libkohort.so pkgconfig/kohort.pc)
	rm -f $(addprefix "$(DESTDIR)$(DATADIR)"/,$(COMPLETIONS) man/man1/kohort.1 man/man1/kohort-*.1)

demo: build
	target/release/kohort demo --save-atoms impact.h5md --force
	target/release/kohort export impact.kohort.h5md impact.html --force
	@echo "To zoom down to the atoms: target/release/kohort view impact.kohort.h5md"
	@echo "Open file://$(CURDIR)/impact.html"

check: lint build-tests
	$(CARGO_FOR_TESTS) test --profile checked --locked --workspace --lib --bins
	$(PARALLEL_PYTEST) -m "not (mpi or lammps or browser or slow)"

# The program's tests have timeouts, so under `make --jobs` they run last and alone.
test: lint boards
test test-program: test-rust $(VENV)/tests.installed
	$(PARALLEL_PYTEST)

test-rust: build-tests
	$(CARGO_FOR_TESTS) test --profile checked --locked --workspace

build-tests: test-tools
	$(CARGO_FOR_TESTS) build --profile checked --locked --workspace --all-targets

lint: lint-scripts lint-viewer lint-workspace lint-kiddo lint-boards

lint-scripts: test-tools $(VENV)/tests.installed
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy
	shellcheck .ci/run scripts/* configs/*.slurm

lint-viewer: driver/viewer/node_modules/.package-lock.json
	npm --prefix driver/viewer run --silent lint

# In the tests' profile, the linters reuse the tests' build scripts and procedural macros.
lint-workspace: test-tools
	cargo fmt --all --check
	cargo clippy --profile checked --locked --workspace --all-targets -- -D warnings
	cargo clippy --profile checked --locked --workspace --no-default-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --profile checked --locked --workspace --no-deps
	RUSTDOCFLAGS="-D warnings" cargo doc --profile checked --locked --workspace --no-default-features --no-deps

lint-kiddo: test-tools
	cargo fmt --manifest-path benches/kiddo/Cargo.toml --check
	cargo clippy --locked --manifest-path benches/kiddo/Cargo.toml --target-dir target -- -D warnings

lint-boards: board-tools $(VENV)/core/boards.installed
	$(BOARD_PYTHON) core/boards/tools/lint.py

bench: build $(VENV)/benches.installed
	@scripts/packages bench
	RUSTFLAGS=-Ctarget-cpu=native cargo build --release --locked --manifest-path benches/kiddo/Cargo.toml --target-dir target
	@$(PYTHON) benches/table.py $(if $(ROWS),--rows $(ROWS)) $(if $(SEED),--seed $(SEED))

# What is not speed: the error beside that of k-means; memory and traffic; the fields beside those of fixed bins.
bench-quality bench-scale bench-sharpness: bench-%: build $(VENV)/benches.installed
	@scripts/packages bench
	@$(PYTHON) benches/$*.py

# Reads the exports back with VTK and OVITO, which are large downloads.
test-visualizers: build $(VENV)/tests.installed
	@scripts/packages visualizers
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --requirement tests/visualizers.txt
	KOHORT=$(CURDIR)/target/release/kohort $(PYTHON) -m pytest tests/results/check_visualizers.py

# Runs LAMMPS's examples under lmp and under kohort, with shortened runs. For another build, put its
# lmp first on PATH.
test-lammps-examples: build $(VENV)/tests.installed
	@scripts/packages examples
	KOHORT=$(CURDIR)/target/release/kohort $(PYTHON) -m pytest tests/coupling/check_lammps_examples.py

# Installs from a Git URL and from the packaged crates, with MPI and without. It takes what is
# committed.
test-crates: test-tools $(VENV)/tests.installed
	$(PYTHON) -m pytest tests/install/check_crates.py

# Runs the core's tests with NEON, under QEMU, and compares the whole program's results with this
# machine's.
test-aarch64: build $(VENV)/tests.installed
	scripts/cargo-aarch64 test --profile checked --locked --package kohort-core --tests
	scripts/cargo-aarch64 build --profile checked --locked --no-default-features
	KOHORT=$(CURDIR)/target/release/kohort $(PYTHON) -m pytest tests/install/check_aarch64.py

# The next two need root's rights. Remove their directory under ROOTS to start from nothing again.
ROOTS = target/roots
test-debian:
	scripts/in-debian $(ROOTS)/debian make demo MPI=no
	scripts/in-debian $(ROOTS)/debian make demo test

test-mpich:
	scripts/in-debian $(ROOTS)/mpich sh -c 'apt-get update -qq && apt-get install -y -qq --no-install-recommends mpich'
	scripts/in-debian $(ROOTS)/mpich sh -c 'make test-program && ldd target/checked/kohort | grep libmpich'

# The tests of resuming, at full length.
soak: test-tools $(VENV)/tests.installed
	cargo build --profile checked --locked
	KOHORT_KILLS=200 KOHORT_CUT_STRIDE=1 $(PYTHON) -m pytest tests/results/test_resume.py

header:
	KOHORT_WRITE_HEADER=1 cargo test --profile checked --locked --test header

boards: board-tools $(VENV)/core/boards.installed
	$(BOARD_PYTHON) core/boards/tools/check.py

# Only one apt-get can run at a time.
board-tools: test-tools
	@scripts/packages boards

test-tools:
	@scripts/packages build mpi test

driver/viewer/node_modules/.package-lock.json: driver/viewer/package-lock.json | test-tools
	npm --prefix driver/viewer ci --no-audit --no-fund

# pip has no lock of its own.
$(VENV)/%.installed: %/requirements.txt | test-tools
	mkdir -p $(@D)
	flock $(VENV) sh -c 'test -x $(PYTHON) || python3 -m venv $(VENV)'
	flock $(VENV) $(PYTHON) -m pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
