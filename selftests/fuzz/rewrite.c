// SPDX-License-Identifier: MIT
/* A tenant's PTX, fat binary or OpenCL C, to the rewriters. */
#include "libvgpu/rewrite/rewrite.h"
#include "selftests/fuzz/fuzz.h"

static void check(struct rewrite result, uint32_t kinds)
{
	assert(!result.text == !result.applied);
	assert(!(result.applied & ~kinds));
	free(result.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	uint32_t kinds = bytes % 2 ? REWRITE_ALL : bytes * 997 & REWRITE_ALL;
	char *text = input_text(data, bytes);

	check(rewrite_image(data, bytes, kinds, 90), kinds);
	check(rewrite_ptx(text, kinds), kinds);
	check(rewrite_source(text, text, kinds), kinds);
	rewrite_options(text);
	if (rewrite_parse(text, &kinds))
		assert(rewrite_parse(REWRITE_TEXT(kinds), &kinds));
	free(text);
	return 0;
}
