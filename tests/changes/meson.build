# The changes tests.
