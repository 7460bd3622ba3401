# SPDX-License-Identifier: MIT
# The messages that every API's protocol has. generate.py turns a spec into
# structures, layouts and the worker's dispatch table.
#
#   KIND NAME OPCODE     a message; a released one never changes
#       TYPE NAME        a field
#       TYPE NAME[3]     a fixed array
#       TYPE NAME[]      a counted array, which follows the fields
#
# notice   from the client, with no answer
# request  from the client, answered by a result with its ticket unless that is 0
# enqueue  from the client, run in a queue's order: see struct vgpu_cl_order
# reply    from the worker
#
# The client picks the ids of objects and events, from one space. 0 is none.
# The opcode of its first message, a hello, chooses the API.

notice release 2
	u32 id

request attach_window 4
	u32 window

request detach_window 5
	u32 window

reply result 1
	u32 ticket
	s32 status
	u64 value
	u8 data[]

# What kernels printed.
reply output 3
	char text[]

# Why something was refused, for a person. An error code cannot say.
reply complaint 4
	char text[]
