"""Lists, forks, runs and fences Python tests for culprit. docs/agents.md gives the protocol."""
