"""The service's rules, as pure functions. Each has one home, and this is it."""
