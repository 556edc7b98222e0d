suites += {'backends': files('commit_path_test.cpp')}
