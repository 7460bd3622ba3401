# SPDX-License-Identifier: MIT
foreach name, is_rusticl : {'amdocl64': 0, 'RusticlOpenCL': 1}
  shared_library(name, 'fake_amd.c',
    c_args: '-DFAKE_RUSTICL=@0@'.format(is_rusticl),
    dependencies: opencl_headers_dep,
  )
endforeach
executable('test_claim', 'test_claim.c', claim_sources,
  dependencies: [wire_dep, cmocka_dep],
)
executable('test_polling', 'test_polling.c',
  dependencies: [wire_dep, cmocka_dep],
)
executable('test_context', 'test_context.c', probe_context_source,
  dependencies: [wire_dep, opencl_headers_dep, cmocka_dep],
)
