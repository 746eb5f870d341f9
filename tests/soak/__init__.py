"""Clients and faults against a real server, judged by a model. See docs/reliability.md."""
