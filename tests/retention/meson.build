# The retention tests.
