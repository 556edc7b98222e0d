project('consumer', 'cpp', default_options: ['cpp_std=c++20', 'warning_level=0', 'buildtype=plain'])

foreach backend : ['sqlite', 'postgres']
  weir = dependency('weir-' + backend, version: '>=0.1', required: false, allow_fallback: true)
  if weir.found()
    executable(backend, 'main.cpp', dependencies: weir, cpp_args: '-DUSE_' + backend.to_upper())
  endif
endforeach
