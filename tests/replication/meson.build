# The replication tests.
