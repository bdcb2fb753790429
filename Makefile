# Each target does its own set-up; see deploy/setup.sh.

.PHONY: build demo test test-all lint setup

TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))

## Both programs, in target/release/.
build: setup
	cargo build --locked --release --package swarm --package swarmd

## Three nodes and three workers land two epics, while the leader and a worker are killed.
# It runs the debug build, which `make test` shares and which is ready in half the time.
demo: setup
	cargo build --locked --workspace
	SWARM_BIN_DIR="$(TARGET_DIR)/debug" deploy/demo/run.sh

## Every test that needs no outside program.
test: setup
	cargo build --locked --workspace --all-targets
	cargo test --locked --workspace

## Those, and the checks that need outside programs, which it installs.
test-all: test
	SWARM_BIN_DIR="$(TARGET_DIR)/debug" tests/outside/run.sh

lint: setup
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings

setup:
	@deploy/setup.sh
