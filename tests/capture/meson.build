suites += {'replication': suites.get('replication', []) + files('library_test.cpp')}
