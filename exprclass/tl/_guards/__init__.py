"""The guards against false findings: the design, leaks, and the overall level."""
