"""Seeded fuzzers. The tests run a little of each, and `make fuzz` runs them for longer."""
