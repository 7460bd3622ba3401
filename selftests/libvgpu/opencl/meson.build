# SPDX-License-Identifier: MIT
fixture_deps = [cmocka_dep, opencl_headers_dep, dependency('OpenCL'), threads]
fixture = static_library('fixture', 'fixture.c',
  include_directories: top,
  dependencies: fixture_deps,
)

foreach name : ['buffers', 'events', 'images', 'programs']
  executable('test_' + name, 'test_' + name + '.c',
    include_directories: top,
    dependencies: fixture_deps,
    link_with: fixture,
  )
endforeach

executable('test_include', 'test_include.c',
  dependencies: [cmocka_dep, flatten_dep],
)
