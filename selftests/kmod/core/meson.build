# SPDX-License-Identifier: MIT
sim_deps = [core_dep, gate_dep, cmocka_dep]
sim = static_library('sim', 'invariants.c', 'sim.c', dependencies: sim_deps)

foreach name : ['accounts', 'chaos', 'concurrent', 'paging', 'policy',
               'reclaim', 'scale', 'sched', 'share', 'space']
  executable('test_' + name, 'test_' + name + '.c',
    dependencies: sim_deps,
    link_with: sim,
  )
endforeach

foreach name : ['steer', 'video']
  executable('test_' + name, 'card.c', 'test_' + name + '.c',
    dependencies: [core_dep, nvidia_dep, cmocka_dep],
  )
endforeach

executable('test_channel', 'test_channel.c',
  dependencies: sim_deps,
  link_with: sim,
)
