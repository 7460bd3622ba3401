// SPDX-License-Identifier: MIT
#include "selftests/fuzz/driver.h"
#include "selftests/fuzz/fuzz.h"

#define DRIVER_BYTES_MAX MIB
#define DRIVER_PIXEL_BYTES 4
#define DRIVER_ARGS 2 /* a buffer, and a number */

struct handle {
	struct handle *storage; /* of a memory object: itself, or its parent's */
	size_t size[3], unzeroed;
	void *argument; /* of a kernel */
	unsigned int retains;
};

const cl_icd_dispatch *cl;
struct vendor vendor;
long driver_handles;
bool driver_refuses;

static void *make(cl_int *err)
{
	struct handle *handle = calloc(1, sizeof(*handle));

	driver_handles++;
	handle->storage = handle;
	if (err)
		*err = CL_SUCCESS;
	return handle;
}

static void *refuse(cl_int *err)
{
	*err = CL_INVALID_VALUE;
	return NULL;
}

static struct handle *follow(void *handle)
{
	return ((struct handle *)handle)->storage;
}

static cl_int release(void *handle)
{
	if (((struct handle *)handle)->retains--)
		return CL_SUCCESS;
	driver_handles--;
	free(handle);
	return CL_SUCCESS;
}

static cl_int retain(struct handle *handle)
{
	handle->retains++;
	return CL_SUCCESS;
}

/* Four units, and no sub-devices. */
static cl_int describe(cl_device_id device, cl_device_info name, size_t room,
		       void *value, size_t *bytes)
{
	*(cl_uint *)value = name == CL_DEVICE_MAX_COMPUTE_UNITS ? 4 : 0;
	return CL_SUCCESS;
}

static cl_int accept_handle(void *handle)
{
	return follow(handle) ? CL_SUCCESS : CL_INVALID_VALUE;
}

static void use(cl_mem mem)
{
	assert(!follow(mem)->unzeroed);
}

static void touch(const void *host, size_t bytes)
{
	const volatile char *at = host;

	if (bytes)
		(void)(at[0] + at[bytes - 1]);
}

static cl_int enqueue(cl_command_queue queue, cl_uint count,
		      const cl_event *waits, cl_event *event)
{
	bool refused = driver_refuses;

	driver_refuses = false;
	accept_handle(queue);
	for (cl_uint i = 0; i < count; i++)
		accept_handle(waits[i]);
	if (event && !refused)
		*event = make(NULL);
	return refused ? CL_OUT_OF_RESOURCES : CL_SUCCESS;
}

#define WAITS cl_uint count, const cl_event *waits, cl_event *event
#define ENQUEUE() enqueue(queue, count, waits, event)

static cl_command_queue create_queue(cl_context context, cl_device_id device,
				     cl_command_queue_properties properties,
				     cl_int *err)
{
	return make(err);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags,
			    size_t bytes, void *host, cl_int *err)
{
	struct handle *buffer;

	assert(!host && !(flags & CL_MEM_USE_HOST_PTR));
	if (!bytes || bytes > DRIVER_BYTES_MAX)
		return refuse(err);
	buffer = make(err);
	buffer->unzeroed = bytes;
	return (cl_mem)buffer;
}

static cl_mem create_part(cl_mem parent, cl_mem_flags flags,
			  cl_buffer_create_type type, const void *region,
			  cl_int *err)
{
	struct handle *part = make(err);

	part->storage = follow(parent);
	return (cl_mem)part;
}

static cl_mem create_image(cl_context context, cl_mem_flags flags,
			   const cl_image_format *format,
			   const cl_image_desc *shape, void *host, cl_int *err)
{
	cl_mem_object_type type = shape->image_type;
	size_t size[3] = { shape->image_width, shape->image_height, 1 };
	struct handle *image;

	if (type == CL_MEM_OBJECT_IMAGE1D_BUFFER)
		return create_part(shape->buffer, 0, 0, NULL, err);
	if (type == CL_MEM_OBJECT_IMAGE3D)
		size[2] = shape->image_depth;
	else if (type != CL_MEM_OBJECT_IMAGE2D)
		return refuse(err);
	for (int i = 0; i < 3; i++)
		if (!size[i] || size[i] > 16)
			return refuse(err);
	image = make(err);
	memcpy(image->size, size, sizeof(size));
	image->unzeroed = 1;
	return (cl_mem)image;
}

static cl_sampler create_sampler(cl_context context, cl_bool normalized,
				 cl_addressing_mode addressing,
				 cl_filter_mode filter, cl_int *err)
{
	return make(err);
}

static cl_program create_source(cl_context context, cl_uint count,
				const char **sources, const size_t *lengths,
				cl_int *err)
{
	touch(*sources, strlen(*sources));
	return make(err);
}

static cl_program create_binary(cl_context context, cl_uint count,
				const cl_device_id *devices,
				const size_t *bytes,
				const unsigned char **binaries,
				cl_int *statuses, cl_int *err)
{
	touch(*binaries, *bytes);
	return make(err);
}

static cl_program link_programs(cl_context context, cl_uint devices,
				const cl_device_id *device, const char *options,
				cl_uint count, const cl_program *inputs,
				void (*notify)(cl_program, void *), void *data,
				cl_int *err)
{
	for (cl_uint i = 0; i < count; i++)
		accept_handle(inputs[i]);
	return make(err);
}

static cl_kernel create_kernel(cl_program program, const char *name,
			       cl_int *err)
{
	touch(name, strlen(name));
	return accept_handle(program) ? NULL : make(err);
}

/* Every answer is the same small number. */
static cl_int answer(void *handle, cl_uint name, size_t room, void *value,
		     size_t *bytes)
{
	uint64_t number = name == CL_KERNEL_NUM_ARGS	? DRIVER_ARGS :
			  name == CL_IMAGE_ELEMENT_SIZE ? DRIVER_PIXEL_BYTES :
							  0;

	if (value && name != CL_PROGRAM_BINARIES)
		memcpy(value, &number, MIN(room, sizeof(number)));
	if (bytes)
		*bytes = sizeof(number);
	return accept_handle(handle);
}

static cl_int answer_for(void *handle, void *which, cl_uint name, size_t room,
			 void *value, size_t *bytes)
{
	return answer(handle, name, room, value, bytes);
}

static cl_int list_formats(cl_context context, cl_mem_flags flags,
			   cl_mem_object_type type, cl_uint room,
			   cl_image_format *formats, cl_uint *count)
{
	touch(formats, room * sizeof(*formats));
	*count = 2;
	return CL_SUCCESS;
}

static cl_int set_arg(cl_kernel kernel, cl_uint index, size_t bytes,
		      const void *value)
{
	assert(index < DRIVER_ARGS);
	if (index)
		return value ? (touch(value, bytes), CL_SUCCESS) :
			       CL_INVALID_ARG_VALUE;
	if (bytes != sizeof(cl_mem))
		return CL_INVALID_ARG_SIZE;
	follow(kernel)->argument =
		value && *(void **)value ? follow(*(void **)value) : NULL;
	return CL_SUCCESS;
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel,
		     cl_uint dimensions, const size_t *offset,
		     const size_t *global, const size_t *local, WAITS)
{
	assert(dimensions >= 1 && dimensions <= 3);
	if (follow(kernel)->argument)
		use(follow(kernel)->argument);
	return ENQUEUE();
}

static cl_int move(cl_command_queue queue, cl_mem mem, cl_bool blocks,
		   size_t offset, size_t bytes, const void *host, WAITS)
{
	if (!bytes)
		return CL_INVALID_VALUE;
	/* Paging fills a new buffer whole. */
	if (queue == vendor.service && bytes == follow(mem)->unzeroed)
		follow(mem)->unzeroed = 0;
	use(mem);
	touch(host, bytes);
	return ENQUEUE();
}

static cl_int move_box(cl_command_queue queue, cl_mem mem, cl_bool blocks,
		       const size_t *origin, const size_t *host_origin,
		       const size_t *region, size_t row, size_t slice,
		       size_t host_row, size_t host_slice, const void *host,
		       WAITS)
{
	if (!region[0] || !region[1] || !region[2])
		return CL_INVALID_VALUE;
	return move(queue, mem, blocks, 0,
		    region[0] + (region[1] - 1) * host_row +
			    (region[2] - 1) * host_slice,
		    host, count, waits, event);
}

static cl_int move_image(cl_command_queue queue, cl_mem mem, cl_bool blocks,
			 const size_t *origin, const size_t *region, size_t row,
			 size_t slice, const void *host, WAITS)
{
	size_t box[3] = { DRIVER_PIXEL_BYTES * region[0], region[1],
			  region[2] };
	struct handle *image = follow(mem);

	if (queue == vendor.service && !driver_refuses &&
	    !memcmp(region, image->size, sizeof(image->size)))
		image->unzeroed = 0;
	if (queue == vendor.service && driver_refuses)
		return ENQUEUE();
	row = row ?: box[0];
	return move_box(queue, mem, blocks, origin, origin, box, 0, 0, row,
			slice ?: row * box[1], host, count, waits, event);
}

static cl_int fill(cl_command_queue queue, cl_mem mem, const void *pattern,
		   size_t pattern_bytes, size_t offset, size_t bytes, WAITS)
{
	struct handle *buffer = follow(mem);
	cl_int err = ENQUEUE();

	touch(pattern, pattern_bytes);
	/* A scrub goes from the start, and may be repeated. */
	if (queue == vendor.service && !err &&
	    offset + bytes >= buffer->unzeroed)
		buffer->unzeroed = 0;
	return err;
}

static cl_int fill_image(cl_command_queue queue, cl_mem mem, const void *colour,
			 const size_t *origin, const size_t *region, WAITS)
{
	touch(colour, 16);
	return accept_handle(mem) ?: ENQUEUE();
}

/* The copies differ only in what lies between their objects and their waits. */
#define COPY(name, ...)                                                    \
	static cl_int name(cl_command_queue queue, cl_mem from, cl_mem to, \
			   __VA_ARGS__, WAITS)                             \
	{                                                                  \
		use(from);                                                 \
		use(to);                                                   \
		return ENQUEUE();                                          \
	}

COPY(copy, size_t a, size_t b, size_t c)
COPY(copy_box, const size_t *a, const size_t *b, const size_t *c, size_t d,
     size_t e, size_t f, size_t g)

static cl_int wait_for(cl_uint count, const cl_event *events)
{
	return accept_handle(*events);
}

/* Where a function ignores its other arguments, one serves for many. */
#define AS(member, function) .member = (void *)(function)

/* The mediator names no other device. */
cl_int vendor_open_other(cl_uint index, struct vendor *other)
{
	abort();
}

void vendor_close(const struct vendor *other)
{
}

void driver_start(void)
{
	static const cl_icd_dispatch calls = {
		.clCreateCommandQueue = create_queue,
		.clCreateBuffer = create_buffer,
		.clCreateSubBuffer = create_part,
		.clCreateImage = create_image,
		.clCreateSampler = create_sampler,
		.clCreateProgramWithSource = create_source,
		.clCreateProgramWithBinary = create_binary,
		.clLinkProgram = link_programs,
		.clCreateKernel = create_kernel,
		.clGetSupportedImageFormats = list_formats,
		.clSetKernelArg = set_arg,
		.clEnqueueNDRangeKernel = launch,
		.clEnqueueFillBuffer = fill,
		.clEnqueueFillImage = fill_image,
		.clEnqueueMarkerWithWaitList = enqueue,
		.clEnqueueBarrierWithWaitList = enqueue,
		.clEnqueueCopyBufferRect = copy_box,
		.clWaitForEvents = wait_for,
		.clGetDeviceInfo = describe,
		AS(clEnqueueCopyBuffer, copy),
		AS(clEnqueueCopyImage, copy),
		AS(clEnqueueCopyImageToBuffer, copy),
		AS(clEnqueueCopyBufferToImage, copy),
		AS(clEnqueueReadBuffer, move),
		AS(clEnqueueWriteBuffer, move),
		AS(clEnqueueReadBufferRect, move_box),
		AS(clEnqueueWriteBufferRect, move_box),
		AS(clEnqueueReadImage, move_image),
		AS(clEnqueueWriteImage, move_image),
		AS(clBuildProgram, accept_handle),
		AS(clCompileProgram, accept_handle),
		AS(clFlush, accept_handle),
		AS(clFinish, accept_handle),
		AS(clGetEventInfo, answer),
		AS(clGetEventProfilingInfo, answer),
		AS(clGetImageInfo, answer),
		AS(clGetKernelInfo, answer),
		AS(clGetMemObjectInfo, answer),
		AS(clGetProgramInfo, answer),
		AS(clGetKernelArgInfo, answer_for),
		AS(clGetKernelWorkGroupInfo, answer_for),
		AS(clGetProgramBuildInfo, answer_for),
		AS(clRetainCommandQueue, retain),
		AS(clReleaseCommandQueue, release),
		AS(clReleaseEvent, release),
		AS(clReleaseKernel, release),
		AS(clReleaseMemObject, release),
		AS(clReleaseProgram, release),
		AS(clReleaseSampler, release),
	};

	cl = &calls;
	vendor.is_cpu = true;
	vendor.service = make(NULL);
}
