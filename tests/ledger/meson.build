# The ledger tests.
