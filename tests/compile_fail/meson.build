# The compile_fail tests.
