# SPDX-License-Identifier: MIT
# The calls of the CUDA driver that a vGPU mediates. Any other goes straight to
# the vendor's library. make_hooks.py turns each line into an exported function.
#
#   SYMBOL SINCE ARGUMENTS HANDLER [ptds|ptsz] [stream=N] [size=N[*N]] [at=N]
#
# SINCE is the first version for which cuGetProcAddress gives that symbol. ptds
# and ptsz add its twin for the per-thread default stream. The N are arguments,
# from 0: the stream (else it is the default one), those whose product says how
# much work it is, and one more that the handler needs. Every argument of these
# calls is an integer or a pointer.

cuGetProcAddress		11030	4	entry_lookup
cuGetProcAddress_v2		12000	5	entry_lookup
cuInit				2000	1	init_process

cuDeviceTotalMem_v2		3020	2	memory_total
cuMemGetInfo_v2			3020	2	memory_info

# at: the device
cuCtxCreate_v2			3020	3	context_create	at=2
cuCtxCreate_v3			11040	5	context_create	at=4
cuCtxCreate_v4			12050	4	context_create	at=3
cuGLCtxCreate_v2		3020	3	context_create	at=2
cuVDPAUCtxCreate_v2		3020	5	context_create	at=2
cuCtxDestroy_v2			4000	1	context_destroy
cuCtxSetLimit			3010	2	context_set_limit
cuDevicePrimaryCtxRetain	7000	2	context_retain
cuDevicePrimaryCtxRelease	7000	1	context_release
cuDevicePrimaryCtxRelease_v2	11000	1	context_release
cuDevicePrimaryCtxReset		7000	1	context_reset
cuDevicePrimaryCtxReset_v2	11000	1	context_reset

cuModuleLoad			2000	2	module_load_file
cuModuleLoadData		2000	2	module_load
cuModuleLoadDataEx		2010	5	module_load
cuModuleLoadFatBinary		2000	2	module_load
cuLibraryLoadData		12000	8	module_load
cuLibraryLoadFromFile		12000	8	module_load_file
cuLinkAddData_v2		6050	8	module_link

cuMemAlloc_v2			3020	2	memory_alloc	size=1
cuMemAllocManaged		6000	3	memory_alloc_managed	size=1
cuMemAllocPitch_v2		3020	5	memory_alloc_pitched
cuMemFree_v2			3020	1	memory_free
cuArrayCreate_v2		3020	2	array_create_flat
cuArray3DCreate_v2		3020	2	array_create
cuMipmappedArrayCreate		5000	3	array_create_mipmapped
cuArrayDestroy			2000	1	array_destroy
cuMipmappedArrayDestroy		5000	1	array_destroy

cuMemCreate			10020	4	virtual_create
cuMemRelease			10020	1	virtual_release
cuMemRetainAllocationHandle	11000	2	virtual_retain
cuMemMap			10020	5	virtual_map
cuMemUnmap			10020	2	virtual_unmap

# These fail on an address whose memory is away.
cuPointerGetAttribute		4000	3	paging_look
cuPointerGetAttributes		7000	4	paging_look
cuPointerSetAttribute		6000	3	paging_look
cuMemGetAddressRange_v2		3020	3	paging_look
cuTexObjectCreate		5000	4	paging_look
cuGraphAddMemcpyNode		10000	6	paging_look
cuGraphAddMemsetNode		10000	6	paging_look
cuGraphExecUpdate		10020	4	paging_look
cuGraphExecUpdate_v2		12000	3	paging_look
cuStreamWriteValue32		8000	4	paging_touch	ptsz stream=0
cuStreamWriteValue32_v2		11070	4	paging_touch	ptsz stream=0
cuStreamWriteValue64		9000	4	paging_touch	ptsz stream=0
cuStreamWriteValue64_v2		11070	4	paging_touch	ptsz stream=0
cuIpcGetMemHandle		4010	2	memory_export

# After these a process cannot be checkpointed. The two that open a handle take it
# by value, so they have as many arguments as words.
cuLibraryGetManaged		12000	4	reclaim_manage
cuIpcGetEventHandle		4010	2	reclaim_share
cuIpcOpenEventHandle		4010	14	reclaim_share
cuIpcOpenMemHandle		4010	14	reclaim_share
cuIpcOpenMemHandle_v2		11000	14	reclaim_share
cuMemExportToShareableHandle	10020	4	reclaim_share
cuMemImportFromShareableHandle	10020	3	reclaim_share
cuMemPoolExportToShareableHandle	11020	4	reclaim_share
cuMemPoolImportFromShareableHandle	11020	4	reclaim_share
cuMemGetHandleForAddressRange	11070	5	reclaim_share
cuImportExternalMemory		10000	2	reclaim_share
cuImportExternalSemaphore	10000	2	reclaim_share
cuGraphicsGLRegisterBuffer	3000	3	reclaim_share
cuGraphicsGLRegisterImage	3000	4	reclaim_share
cuGraphicsEGLRegisterImage	7000	3	reclaim_share

cuMemAllocAsync			11020	3	pool_alloc_default	ptsz stream=2
cuMemAllocFromPoolAsync		11020	4	pool_alloc	ptsz stream=3
cuMemFreeAsync			11020	2	pool_free	ptsz stream=1
cuMemPoolCreate			11020	2	pool_create
cuMemGetDefaultMemPool		13000	3	pool_look_up
cuMemGetMemPool			13000	3	pool_look_up
cuMemPoolDestroy		11020	1	pool_destroy
cuMemPoolTrimTo			11020	2	pool_trim
cuDeviceGraphMemTrim		11040	1	pool_trim
# at: the node's parameters
cuGraphAddMemAllocNode		11040	5	pool_add_alloc_node	at=4
cuGraphAddNode			12020	5	pool_add_node	at=4
cuGraphAddNode_v2		12030	6	pool_add_node	at=5
cuGraphInstantiate		10000	5	graph_instantiate
cuGraphInstantiate_v2		11000	5	graph_instantiate
cuGraphInstantiateWithFlags	11040	3	graph_instantiate
cuGraphInstantiateWithParams	12000	3	graph_instantiate	ptsz
cuGraphExecDestroy		10000	1	graph_destroy
cuGraphUpload			11010	2	pool_upload_graph	ptsz stream=1

cuStreamBeginCapture		10000	1	capture_begin	ptsz stream=0
cuStreamBeginCapture_v2		10010	2	capture_begin	ptsz stream=0
cuStreamBeginCaptureToGraph	12030	6	capture_begin	ptsz stream=0
cuStreamEndCapture		10000	2	capture_end	ptsz stream=0
cuStreamDestroy_v2		4000	1	submit_destroy_stream	stream=0

cuCtxSynchronize		2000	0	steering_wait_for_all
cuCtxSynchronize_v2		13000	1	steering_wait_for_all
cuStreamSynchronize		2000	1	steering_wait_for_all	ptsz
cuEventSynchronize		2000	1	steering_wait_for_some

cuLaunchHostFunc		10000	3	submit_wait	ptsz stream=0
cuLaunchHostFunc_v2		13010	4	submit_wait	ptsz stream=0
cuStreamAddCallback		5000	4	submit_wait	ptsz stream=0
cuStreamBatchMemOp		8000	4	submit_wait	ptsz stream=0
cuStreamBatchMemOp_v2		11070	4	submit_wait	ptsz stream=0
cuStreamWaitValue32		8000	4	submit_wait	ptsz stream=0
cuStreamWaitValue32_v2		11070	4	submit_wait	ptsz stream=0
cuStreamWaitValue64		9000	4	submit_wait	ptsz stream=0
cuStreamWaitValue64_v2		11070	4	submit_wait	ptsz stream=0
cuWaitExternalSemaphoresAsync	10000	4	submit_wait	ptsz stream=3

cuLaunchKernel			4000	11	submit_kernel	ptsz stream=8
cuLaunchCooperativeKernel	9000	10	submit_cooperative_kernel	ptsz stream=8
cuLaunchKernelEx		11060	4	submit_configured_kernel	ptsz
cuLaunchCooperativeKernelMultiDevice	9000	3	submit_kernels
cuLaunch			2000	1	submit_work
cuLaunchGrid			2000	3	submit_work
cuLaunchGridAsync		2000	4	submit_work	stream=3
cuGraphLaunch			10000	2	submit_graph	ptsz stream=1

cuMemcpy			4000	3	submit_any_copy	ptds size=2
cuMemcpyAsync			4000	4	submit_any_copy	ptsz size=2 stream=3
cuMemcpyWithAttributesAsync	13020	5	submit_any_copy	ptsz size=2 stream=4
cuMemcpyHtoD_v2			3020	3	submit_host_copy	ptds size=2
cuMemcpyDtoH_v2			3020	3	submit_host_copy	ptds size=2
cuMemcpyHtoA_v2			3020	4	submit_host_copy	ptds size=3
cuMemcpyAtoH_v2			3020	4	submit_host_copy	ptds size=3
cuMemcpyHtoDAsync_v2		3020	4	submit_host_copy	ptsz size=2 stream=3
cuMemcpyDtoHAsync_v2		3020	4	submit_host_copy	ptsz size=2 stream=3
cuMemcpyHtoAAsync_v2		3020	5	submit_host_copy	ptsz size=3 stream=4
cuMemcpyAtoHAsync_v2		3020	5	submit_host_copy	ptsz size=3 stream=4
cuMemcpy2D_v2			3020	1	submit_plane_copy	ptds
cuMemcpy2DUnaligned_v2		3020	1	submit_plane_copy	ptds
cuMemcpy2DAsync_v2		3020	2	submit_plane_copy	ptsz stream=1
cuMemcpy3D_v2			3020	1	submit_volume_copy	ptds
cuMemcpy3DAsync_v2		3020	2	submit_volume_copy	ptsz stream=1
cuMemcpy3DPeer			4000	1	submit_volume_copy	ptds
cuMemcpy3DPeerAsync		4000	2	submit_volume_copy	ptsz stream=1
cuMemcpyBatchAsync		12080	9	submit_copies	ptsz stream=8
cuMemcpyBatchAsync_v2		13000	8	submit_copies	ptsz stream=7
# size: how many copies there are; at: where they are described
cuMemcpy3DBatchAsync		12080	5	submit_box_copies	ptsz size=0 at=1 stream=4
cuMemcpy3DBatchAsync_v2		13000	4	submit_box_copies	ptsz size=0 at=1 stream=3
cuMemcpy3DWithAttributesAsync	13020	3	submit_box_copies	ptsz at=0 stream=2
cuMemcpyDtoD_v2			3020	3	submit_work	ptds size=2
cuMemcpyDtoA_v2			3020	4	submit_work	ptds size=3
cuMemcpyAtoD_v2			3020	4	submit_work	ptds size=3
cuMemcpyAtoA_v2			3020	5	submit_work	ptds size=4
cuMemcpyPeer			4000	5	submit_work	ptds size=4
cuMemcpyDtoDAsync_v2		3020	4	submit_work	ptsz size=2 stream=3
cuMemcpyPeerAsync		4000	6	submit_work	ptsz size=4 stream=5

cuMemsetD8_v2			3020	3	submit_work	ptds size=2
cuMemsetD16_v2			3020	3	submit_work	ptds size=2
cuMemsetD32_v2			3020	3	submit_work	ptds size=2
cuMemsetD2D8_v2			3020	5	submit_work	ptds size=3*4
cuMemsetD2D16_v2		3020	5	submit_work	ptds size=3*4
cuMemsetD2D32_v2		3020	5	submit_work	ptds size=3*4
cuMemsetD8Async			3020	4	submit_work	ptsz size=2 stream=3
cuMemsetD16Async		3020	4	submit_work	ptsz size=2 stream=3
cuMemsetD32Async		3020	4	submit_work	ptsz size=2 stream=3
cuMemsetD2D8Async		3020	6	submit_work	ptsz size=3*4 stream=5
cuMemsetD2D16Async		3020	6	submit_work	ptsz size=3*4 stream=5
cuMemsetD2D32Async		3020	6	submit_work	ptsz size=3*4 stream=5

cuMemPrefetchAsync		8000	4	submit_host_copy	ptsz size=1 stream=3
cuMemPrefetchAsync_v2		12020	5	submit_host_copy	ptsz size=1 stream=4
cuMemPrefetchBatchAsync		13000	8	submit_work	ptsz size=2 stream=7
cuMemDiscardBatchAsync		13000	5	submit_work	ptsz size=2 stream=4
cuMemDiscardAndPrefetchBatchAsync	13000	8	submit_work	ptsz size=2 stream=7
cuMemMapArrayAsync		11010	3	submit_work	ptsz size=1 stream=2
cuMemBatchDecompressAsync	12060	5	submit_work	ptsz size=1 stream=4
