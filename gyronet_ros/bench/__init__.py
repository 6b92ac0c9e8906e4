"""The harness, the relay, the benchmarks and the demo."""
