suites += {'retention': suites.get('retention', []) + files('erasure_test.cpp', 'receipts_test.cpp')}
