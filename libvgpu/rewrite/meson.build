# SPDX-License-Identifier: MIT
rewrite_dep = declare_dependency(
  include_directories: top,
  link_with: static_library('rewrite',
    'image.c', 'kinds.c', 'mma.c', 'prelude.c', 'ptx.c', 'recipes.c', 'source.c',
    'text.c',
    include_directories: top,
    gnu_symbol_visibility: 'hidden',
  ),
)
