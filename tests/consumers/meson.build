# The consumers tests.
