project('quickstarts', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=plain'])

foreach backend : ['sqlite', 'postgres', 'mongodb']
  executable(backend, backend + '.cpp', dependencies: dependency('weir-' + backend, version: '>=0.1'))
endforeach
