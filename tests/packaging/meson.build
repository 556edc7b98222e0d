# The packaging tests.
