# SPDX-License-Identifier: MIT
# The CUDA wire protocol, beside the messages of common.spec.
#
# A worker has one context, and passes commands to the driver in the order in
# which they came. Statuses are CUDA's. If a request without a ticket fails, the
# next synchronize does. Stream 0 is the legacy stream.

# As OpenCL's, whose opcode is 1.
request hello 3
	u32 major
	u32 minor
	u64 features

# The result comes once the memory is zeroed, and its value is the address.
request allocate 6
	u32 id
	u64 bytes

# The result's value is the answer: see enum vgpu_cu_question.
request ask 7
	u32 question
	u32 id
	u64 values[3]

# Here and in the next two, a graph that is not 0 gets the work as the new node
# of that id, after those nodes, in place of the stream.
#
# Index 0 is the source, and 1 the target. Where a window is not 0, the address
# is an offset in it. Pitches are as in region.h, the source's first. With
# until_done, the result comes once the data has arrived.
request copy 8
	u32 stream
	u32 graph
	u32 node
	u32 until_done
	u32 window[2]
	u64 address[2]
	u64 pitch[4]
	u64 size[3]
	u32 after[]

request fill 9
	u32 stream
	u32 graph
	u32 node
	u32 value
	u32 element_bytes
	u64 address
	u64 pitch
	u64 width
	u64 rows
	u32 after[]

# If the graph is an executable one, its node is changed. args are laid out as
# get_function said. attributes are struct cuda_launch_attribute.
request launch 10
	u32 stream
	u32 graph
	u32 node
	u32 function
	u32 grid[3]
	u32 block[3]
	u32 shared_bytes
	u8 attributes[]
	u8 args[]
	u32 after[]

request create_stream 11
	u32 id
	u32 flags
	s32 priority

request create_event 12
	u32 id
	u32 flags

request record_event 13
	u32 stream
	u32 event
	u32 flags

request wait_event 14
	u32 stream
	u32 event
	u32 flags

# For a stream, an event, or with everything for all work so far. With at_once,
# the result may be CUDA_ERROR_NOT_READY.
request synchronize 15
	u32 id
	u32 everything
	u32 at_once

# options are pairs of a JIT option and its value. The result's data is the
# information log, a NUL and the error log.
request load_module 16
	u32 id
	u32 options[]
	u8 image[]

# The result's data is a struct vgpu_cu_parameter for each of its parameters.
request get_function 17
	u32 id
	u32 module
	char name[]

# The result's value is the address, and its data the size, as a u64.
request get_global 18
	u32 module
	char name[]

request begin_capture 19
	u32 stream

request end_capture 20
	u32 stream
	u32 id

request create_graph 21
	u32 id

request add_empty_node 22
	u32 graph
	u32 node
	u32 after[]

request add_edge 23
	u32 graph
	u32 from
	u32 to

request instantiate 24
	u32 id
	u32 graph
	u64 flags

# The result's value is the driver's reason.
request update_executable 25
	u32 executable
	u32 graph

request launch_graph 26
	u32 stream
	u32 executable
