suites += {'feed': files('feed_test.cpp')}
