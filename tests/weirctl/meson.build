# Each tests/AREA/weirctl*_test.py runs once for each backend, and may import weirctl_harness from this folder.

weirctl_scripts = run_command(
  'sh', '-c', 'cd "$0" && ls */weirctl*_test.py', meson.project_source_root() / 'tests', check: false,
).stdout().split()

foreach script : weirctl_scripts
  foreach backend : ['sqlite', 'postgres'] + (script.startswith('capture/') ? [] : ['mongodb'])
    command = [python.full_path(), files('..' / script)]
    test(
      '@0@-@1@'.format(script.split('_test.py')[0].replace('/', '-'), backend),
      {'sqlite': python, 'postgres': with_postgres, 'mongodb': with_mongodb}[backend],
      args: backend == 'sqlite' ? command[1] : command,
      env: {
        'PYTHONDONTWRITEBYTECODE': '1',
        'PYTHONPATH': meson.current_source_dir(),
        'WEIRCTL': weirctl.full_path(),
        'WEIR_TEST_BACKEND': backend,
      },
      depends: [weirctl, consumers_member],
      suite: backend == 'mongodb' ? 'mongodb' : 'weirctl',
      timeout: 600,
    )
  endforeach
endforeach
