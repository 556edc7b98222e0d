# What is particular to MongoDB. The contract suite covers the rest.
suites += {'mongodb': files('commits_test.cpp', 'layout_test.cpp', 'rivals_test.cpp')}
