suites += {'faults': suites.get('faults', []) + files('verify_test.cpp')}
