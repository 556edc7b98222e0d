# The wire tests.
