# The seeds, through every target, as an ordinary test. `./dev soak fuzz` builds the same targets with libFuzzer.

fuzz_seeds = executable('fuzz-seeds', files('replay.cpp'), dependencies: weir_sqlite_dep)
test('fuzz-seeds', fuzz_seeds, args: meson.current_source_dir() / 'seeds', suite: 'faults', timeout: 600)
