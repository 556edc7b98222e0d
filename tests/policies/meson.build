# The policies tests.
