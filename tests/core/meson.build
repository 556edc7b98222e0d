# The core tests.
