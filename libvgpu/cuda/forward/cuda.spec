# SPDX-License-Identifier: MIT
# The calls of the CUDA driver that are forwarded. The lines are as in
# ../direct/cuda.spec, and may end with what the call needs:
#
#   needs=nothing   it works before cuInit
#   needs=init      it takes the locks that it needs
#   needs=KIND      the argument "at" names an item of that kind
#
# With none of these it needs a context: the one at "at", or else its stream's,
# or else the current one.

cuGetProcAddress		11030	4	entry_lookup	needs=nothing
cuGetProcAddress_v2		12000	5	entry_lookup	needs=nothing
cuGetExportTable		3000	2	entry_refuse_runtime	needs=nothing
cuGetErrorName			6000	2	error_name	needs=nothing
cuGetErrorString		6000	2	error_text	needs=nothing
cuInit				2000	1	session_init	needs=nothing
cuDriverGetVersion		2020	1	device_version	needs=nothing
cuThreadExchangeStreamCaptureMode	10010	1	stream_swap_capture_mode	needs=init
cuModuleGetLoadingMode		11070	1	module_loading_mode	needs=init

cuDeviceGetCount		2000	1	device_count	needs=init
cuDeviceGet			2000	2	device_get	needs=init
cuDeviceGetName			2000	3	device_name	needs=init
cuDeviceGetUuid			9020	2	device_uuid	needs=init
cuDeviceGetUuid_v2		11040	2	device_uuid	needs=init
cuDeviceGetPCIBusId		4010	3	device_bus_id	needs=init
cuDeviceTotalMem_v2		3020	2	device_memory	needs=init
cuDeviceGetAttribute		2000	3	device_attribute	needs=init
cuDeviceComputeCapability	2000	3	device_capability	needs=init
cuDeviceCanAccessPeer		4000	3	device_reaches_peer	needs=init

# at: the device. The flags come before it.
cuCtxCreate_v2			3020	3	context_create	at=2 needs=init
cuCtxCreate_v3			11040	5	context_create	at=4 needs=init
cuCtxCreate_v4			12050	4	context_create	at=3 needs=init
cuDevicePrimaryCtxRetain	7000	2	context_retain	needs=init
cuDevicePrimaryCtxRelease	7000	1	context_release	needs=init
cuDevicePrimaryCtxRelease_v2	11000	1	context_release	needs=init
cuDevicePrimaryCtxReset		7000	1	context_reset	needs=init
cuDevicePrimaryCtxReset_v2	11000	1	context_reset	needs=init
cuDevicePrimaryCtxSetFlags	7000	2	context_set_primary_flags	needs=init
cuDevicePrimaryCtxSetFlags_v2	11000	2	context_set_primary_flags	needs=init
cuDevicePrimaryCtxGetState	7000	3	context_primary_state	needs=init
cuCtxGetCurrent			4000	1	context_get_current	needs=init
cuCtxSetCurrent			4000	1	context_set_current	needs=init
cuCtxPushCurrent_v2		4000	1	context_push	needs=init
cuCtxPopCurrent_v2		4000	1	context_pop	needs=init

cuCtxDestroy_v2			4000	1	context_destroy	needs=init
cuCtxGetDevice			2000	1	context_device
cuCtxGetDevice_v2		13000	2	context_device	at=1
cuCtxGetFlags			7000	1	context_flags
cuCtxGetApiVersion		3020	2	context_api_version	at=0
cuCtxSynchronize		2000	0	context_synchronize
cuCtxSynchronize_v2		13000	1	context_synchronize	at=0
cuCtxGetLimit			3010	2	context_get_limit
cuCtxSetLimit			3010	2	context_set_limit
cuCtxGetStreamPriorityRange	5050	2	context_priorities

cuMemGetInfo_v2			3020	2	memory_info
cuMemAlloc_v2			3020	2	memory_alloc
cuMemAllocPitch_v2		3020	5	memory_alloc_pitched
cuMemFree_v2			3020	1	memory_free
cuMemGetAddressRange_v2		3020	3	memory_range
cuMemAllocHost_v2		3020	2	memory_alloc_host
cuMemHostAlloc			2020	3	memory_alloc_host
cuMemFreeHost			2000	1	memory_free_host
cuMemHostGetDevicePointer_v2	3020	3	memory_map_host
cuPointerGetAttribute		4000	3	memory_attribute

cuMemcpy			4000	3	copy_any	ptds
cuMemcpyAsync			4000	4	copy_any	ptsz stream=3
cuMemcpyHtoD_v2			3020	3	copy_to_device	ptds
cuMemcpyHtoDAsync_v2		3020	4	copy_to_device	ptsz stream=3
cuMemcpyDtoH_v2			3020	3	copy_to_host	ptds
cuMemcpyDtoHAsync_v2		3020	4	copy_to_host	ptsz stream=3
cuMemcpyDtoD_v2			3020	3	copy_on_device	ptds
cuMemcpyDtoDAsync_v2		3020	4	copy_on_device	ptsz stream=3
cuMemcpy2D_v2			3020	1	copy_plane	ptds
cuMemcpy2DUnaligned_v2		3020	1	copy_plane	ptds
cuMemcpy2DAsync_v2		3020	2	copy_plane	ptsz stream=1
cuMemcpy3D_v2			3020	1	copy_volume	ptds
cuMemcpy3DAsync_v2		3020	2	copy_volume	ptsz stream=1

# size: the width, and the rows
cuMemsetD8_v2			3020	3	fill_8	ptds size=2
cuMemsetD16_v2			3020	3	fill_16	ptds size=2
cuMemsetD32_v2			3020	3	fill_32	ptds size=2
cuMemsetD2D8_v2			3020	5	fill_8	ptds size=3*4
cuMemsetD2D16_v2		3020	5	fill_16	ptds size=3*4
cuMemsetD2D32_v2		3020	5	fill_32	ptds size=3*4
cuMemsetD8Async			3020	4	fill_8	ptsz size=2 stream=3
cuMemsetD16Async		3020	4	fill_16	ptsz size=2 stream=3
cuMemsetD32Async		3020	4	fill_32	ptsz size=2 stream=3
cuMemsetD2D8Async		3020	6	fill_8	ptsz size=3*4 stream=5
cuMemsetD2D16Async		3020	6	fill_16	ptsz size=3*4 stream=5
cuMemsetD2D32Async		3020	6	fill_32	ptsz size=3*4 stream=5

cuModuleLoad			2000	2	module_load_file
cuModuleLoadData		2000	2	module_load_data
cuModuleLoadFatBinary		2000	2	module_load_data
cuModuleLoadDataEx		2010	5	module_load_data
cuModuleUnload			2000	1	module_unload	at=0 needs=module
cuModuleGetFunction		2000	3	module_get_function	at=1 needs=module
cuModuleGetGlobal_v2		3020	4	module_get_global	at=2 needs=module

cuLibraryLoadData		12000	8	library_load_data	needs=init
cuLibraryLoadFromFile		12000	8	library_load_file	needs=init
cuLibraryUnload			12000	1	library_unload	needs=init
cuLibraryGetKernel		12000	3	library_get_kernel	needs=init
cuLibraryGetModule		12000	2	library_get_module
cuLibraryGetGlobal		12000	4	library_get_global

# at: a function, or a library's kernel, which stands for one in each context
cuKernelGetFunction		12000	2	function_get	at=1 needs=function
cuFuncGetModule			11000	2	function_module	at=1 needs=function
cuFuncGetName			12030	2	function_name	at=1 needs=function
cuKernelGetName			12030	2	function_name	at=1 needs=function
cuFuncGetParamInfo		12040	4	function_parameter	at=0 needs=function
cuKernelGetParamInfo		12040	4	function_parameter	at=0 needs=function
cuFuncGetAttribute		2020	3	function_get_attribute	at=2 needs=function
cuKernelGetAttribute		12000	4	function_get_attribute	at=2 needs=function
cuFuncSetAttribute		9000	3	function_set_attribute	at=0 needs=function
cuKernelSetAttribute		12000	4	function_set_attribute	at=2 needs=function
cuFuncSetCacheConfig		3000	2	function_set_cache	at=0 needs=function
cuKernelSetCacheConfig		12000	3	function_set_cache	at=0 needs=function
cuOccupancyMaxActiveBlocksPerMultiprocessor	6050	4	function_occupancy	at=1 needs=function
cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags	7000	5	function_occupancy	at=1 needs=function
cuOccupancyMaxPotentialBlockSize	6050	6	function_best_block	at=2 needs=function
cuOccupancyMaxPotentialBlockSizeWithFlags	7000	7	function_best_block	at=2 needs=function
cuLaunchKernel			4000	11	launch_kernel	ptsz stream=8 at=0 needs=function
cuLaunchCooperativeKernel	9000	10	launch_cooperative	ptsz stream=8 at=0 needs=function
cuLaunchKernelEx		11060	4	launch_configured	ptsz at=1 needs=function

cuStreamCreate			2000	2	stream_create
cuStreamCreateWithPriority	5050	3	stream_create
cuStreamDestroy_v2		4000	1	item_destroy_subject	at=0 needs=stream
cuStreamGetFlags		5050	2	stream_flags	ptsz stream=0
cuStreamGetPriority		5050	2	stream_priority	ptsz stream=0
cuStreamGetCtx			9020	2	stream_context	ptsz stream=0
cuStreamGetCtx_v2		12050	3	stream_context	ptsz stream=0
cuStreamGetDevice		12080	2	stream_device	ptsz stream=0
cuStreamQuery			2000	1	stream_query	ptsz stream=0
cuStreamSynchronize		2000	1	stream_synchronize	ptsz stream=0
cuStreamWaitEvent		3020	3	stream_wait_event	ptsz stream=0
cuStreamBeginCapture_v2		10010	2	stream_begin_capture	ptsz stream=0
cuStreamEndCapture		10000	2	stream_end_capture	ptsz stream=0
cuStreamIsCapturing		10000	2	stream_is_capturing	ptsz stream=0

cuEventCreate			2000	2	event_create
cuEventDestroy_v2		4000	1	item_destroy_subject	at=0 needs=event
cuEventRecord			2000	2	event_record	ptsz stream=1 at=0 needs=event
cuEventRecordWithFlags		11010	3	event_record	ptsz stream=1 at=0 needs=event
cuEventQuery			2000	1	event_query	at=0 needs=event
cuEventSynchronize		2000	1	event_synchronize	at=0 needs=event
cuEventElapsedTime		2000	3	event_elapsed	at=1 needs=event
cuEventElapsedTime_v2		12080	3	event_elapsed	at=1 needs=event

cuGraphCreate			10000	2	graph_create
cuGraphDestroy			10000	1	item_destroy_subject	at=0 needs=graph
cuGraphAddEmptyNode		10000	4	graph_add_empty	at=1 needs=graph
cuGraphAddKernelNode		10000	5	graph_add_kernel	at=1 needs=graph
cuGraphAddKernelNode_v2		12000	5	graph_add_kernel	at=1 needs=graph
cuGraphAddMemcpyNode		10000	6	graph_add_copy	at=1 needs=graph
cuGraphAddMemsetNode		10000	6	graph_add_fill	at=1 needs=graph
cuGraphAddDependencies		10000	4	graph_add_edges	at=0 needs=graph
cuGraphAddDependencies_v2	12030	5	graph_add_edges	at=0 needs=graph
cuGraphInstantiate		10000	5	graph_instantiate	at=1 needs=graph
cuGraphInstantiate_v2		11000	5	graph_instantiate	at=1 needs=graph
cuGraphInstantiateWithFlags	11040	3	graph_instantiate	at=1 needs=graph
cuGraphExecDestroy		10000	1	item_destroy_subject	at=0 needs=executable
cuGraphExecKernelNodeSetParams	10010	3	graph_change_kernel	at=0 needs=executable
cuGraphExecKernelNodeSetParams_v2	12000	3	graph_change_kernel	at=0 needs=executable
cuGraphExecUpdate_v2		12000	3	graph_update	at=0 needs=executable
cuGraphLaunch			10000	2	graph_launch	ptsz stream=1 at=0 needs=executable
