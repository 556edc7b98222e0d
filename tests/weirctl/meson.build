# The weirctl tests.
