# The backends tests.
