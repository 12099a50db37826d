"""Methods that cut a model at single states into chains: docs/internals/cuts.md."""
