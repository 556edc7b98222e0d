suites += {'async': files('bounds_test.cpp', 'order_test.cpp', 'trouble_test.cpp', 'writes_test.cpp')}
