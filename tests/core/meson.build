suites += {'core': files('text_test.cpp', 'values_test.cpp', 'rules_test.cpp')}
