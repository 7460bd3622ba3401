# SPDX-License-Identifier: MIT
mediator_sources = files(
  'activity.c', 'call.c', 'channel.c', 'client.c', 'device.c', 'direct.c',
  'folder.c', 'gate.c', 'instance.c', 'lifetime.c', 'mediator.c', 'message.c',
  'peer.c', 'pidns.c', 'request.c', 'scheduler.c', 'spare.c', 'status.c',
  'trace.c', 'vm.c', 'window.c',
)
executable('vgpu-mediator', 'main.c', mediator_sources,
  dependencies: [shared_dep, transport_dep],
  install: true,
)
