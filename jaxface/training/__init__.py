"""One run, for any model: optimisers, stopping rules and the loop."""
