"""Lists, forks and runs Python tests. docs/contributing/agents.md gives the protocol."""
