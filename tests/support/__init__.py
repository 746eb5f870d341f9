"""What the end-to-end suites share: a real server, and a client that checks the contract."""
