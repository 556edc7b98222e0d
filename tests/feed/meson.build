# The feed tests.
