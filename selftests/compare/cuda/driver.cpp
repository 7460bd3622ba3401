// SPDX-License-Identifier: MIT
// usage: driver SOURCE FATBIN. Runs the same kernel from each kind of image.
#include <cuda.h>
#include <nvrtc.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <string>
#include <vector>

#define CHECK(call) check(call, #call)

static void check(int status, const char *what)
{
	if (!status)
		return;
	printf("%s gave %d\n", what, status);
	exit(1);
}

static std::string read_file(const char *path)
{
	std::ifstream file(path);

	return { std::istreambuf_iterator<char>(file), {} };
}

static void run(const char *kind, CUmodule module)
{
	std::vector<float> data(1 << 20), table(300);
	size_t bytes = data.size() * sizeof(float);
	CUdeviceptr device, global;
	float scale = 3;
	double add = 0.5;
	char shift = 7;
	void *args[] = { &shift, table.data(), &device, &add };
	unsigned int calls;
	CUfunction apply;

	std::iota(data.begin(), data.end(), 0);
	std::iota(table.begin(), table.end(), 5);
	CHECK(cuModuleGetFunction(&apply, module, "apply"));
	CHECK(cuFuncSetAttribute(
		apply, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 65536));
	CHECK(cuModuleGetGlobal(&global, nullptr, module, "scale"));
	CHECK(cuMemcpyHtoD(global, &scale, sizeof(scale)));
	CHECK(cuMemAlloc(&device, bytes));
	CHECK(cuMemcpyHtoD(device, data.data(), bytes));
	for (int i = 0; i < 2; i++)
		CHECK(cuLaunchKernel(apply, data.size() / 256, 1, 1, 256, 1, 1,
				     65536, nullptr, args, nullptr));
	CHECK(cuCtxSynchronize());
	CHECK(cuMemcpyDtoH(data.data(), device, bytes));
	CHECK(cuModuleGetGlobal(&global, nullptr, module, "calls"));
	CHECK(cuMemcpyDtoH(&calls, global, sizeof(calls)));
	printf("ok %s %u %.1f %.1f\n", kind, calls, data[12345],
	       std::accumulate(data.begin(), data.end(), 0.0));
	fflush(stdout);
	CHECK(cuMemFree(device));
}

static void run_image(const char *kind, const std::string &image)
{
	CUlibrary library;
	CUmodule module;

	CHECK(cuModuleLoadData(&module, image.c_str()));
	run(kind, module);
	CHECK(cuModuleUnload(module));
	CHECK(cuLibraryLoadData(&library, image.c_str(), nullptr, nullptr, 0,
				nullptr, nullptr, 0));
	CHECK(cuLibraryGetModule(&module, library));
	run((kind + std::string("-library")).c_str(), module);
	CHECK(cuLibraryUnload(library));
}

int main(int argc, char **argv)
{
	std::string source = read_file(argv[1]), ptx, cubin, arch;
	nvrtcProgram program;
	CUcontext context;
	const char *option;
	CUmodule module;
	int major, minor;
	size_t bytes;

	CHECK(cuInit(0));
	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK(cuCtxSetCurrent(context));
	CHECK(cuDeviceGetAttribute(
		&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
	CHECK(cuDeviceGetAttribute(
		&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));
	arch = "-arch=sm_" + std::to_string(10 * major + minor);
	option = arch.c_str();
	CHECK(nvrtcCreateProgram(&program, source.c_str(), "kernels.cu", 0,
				 nullptr, nullptr));
	CHECK(nvrtcCompileProgram(program, 1, &option));
	CHECK(nvrtcGetPTXSize(program, &bytes));
	ptx.resize(bytes);
	CHECK(nvrtcGetPTX(program, ptx.data()));
	CHECK(nvrtcGetCUBINSize(program, &bytes));
	cubin.resize(bytes);
	CHECK(nvrtcGetCUBIN(program, cubin.data()));

	run_image("ptx", ptx);
	run_image("cubin", cubin);
	run_image("fatbin", read_file(argv[2]));
	CHECK(cuModuleLoad(&module, argv[2]));
	run("file", module);
	return 0;
}
