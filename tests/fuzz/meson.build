# The seeds, through every target, as an ordinary test. `./dev soak fuzz` builds the same targets with libFuzzer.

fuzz_args = weir_simdjson_dep.found() ? ['-DWEIR_FUZZ_SIMDJSON=1'] : []
fuzz_seeds = executable('fuzz-seeds', files('replay.cpp'), dependencies: [weir_sqlite_dep, weir_simdjson_dep],
                        cpp_args: fuzz_args)
test('fuzz-seeds', fuzz_seeds, args: meson.current_source_dir() / 'seeds', suite: 'faults', timeout: 600)

# Unoptimised, every accessor of the standard library is a branch for libFuzzer to track, and most time goes to that.
clang = find_program('clang++-19', required: false)
if clang.found()
  custom_target(
    'fuzzer', input: 'libfuzzer.cpp', output: 'fuzzer', depfile: 'fuzzer.d', build_by_default: false,
    command: [
      clang, '-std=c++20', '-O1', '-gline-tables-only', '-fsanitize=fuzzer,address,undefined', '-fno-sanitize=vptr',
      '-fno-sanitize-recover=all', '-I' + meson.project_source_root() / 'include', '-DWEIR_WITH_ZSTD=1',
      '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@',
      '-lsoci_core', '-lsoci_sqlite3', '-lsqlite3', '-lfmt', '-lxxhash', '-lzstd',
      fuzz_args, weir_simdjson_dep.found() ? ['-lsimdjson'] : [],
    ],
  )
endif
