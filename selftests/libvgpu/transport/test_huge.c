// SPDX-License-Identifier: MIT
/* Huge pages for a window, which may lie anywhere in its file. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libvgpu/transport/huge.h"
#include "selftests/lib/seeded.h"

#define PAGE (4 * KIB)
#define HUGE_PAGE (2 * MIB)
#define ROUNDS 40

static int make_file(uint64_t bytes)
{
	int fd = memfd_create("window", MFD_CLOEXEC);

	assert_int_equal(ftruncate(fd, (off_t)bytes), 0);
	return fd;
}

static uint64_t filled_bytes(int fd)
{
	struct stat status;

	assert_int_equal(fstat(fd, &status), 0);
	return status.st_blocks * 512;
}

static void test_it_changes_no_byte_and_fills_only_the_window(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		const struct vgpu_window window = {
			.offset = seeded_between(0, 2) * MIB,
			.bytes = seeded_between(1, 5 * MIB / PAGE) * PAGE,
		};
		uint64_t bytes = window.offset + window.bytes + HUGE_PAGE;
		uint64_t mark = seeded_between(0, bytes - 1), sum = 0;
		int fd = make_file(bytes);
		uint8_t *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
				     MAP_SHARED, fd, 0);
		uint64_t before;

		data[mark] = 7;
		before = filled_bytes(fd);
		vgpu_huge_fill(fd, &window);
		assert_in_range(filled_bytes(fd), before,
				before + window.bytes);
		for (uint64_t at = mark % PAGE; at < bytes; at += PAGE)
			sum += data[at];
		assert_int_equal(data[mark], 7);
		assert_int_equal(sum, 7);
		munmap(data, bytes);
		close(fd);
	}
}

/* Linux may find no free huge page at one try. */
static void test_a_window_gets_huge_pages(void **state)
{
	const struct vgpu_window window = { .bytes = HUGE_PAGE };
	uint64_t bytes = 0;

	for (int round = 0; round < ROUNDS && bytes < HUGE_PAGE; round++) {
		int fd = make_file(window.bytes);

		vgpu_huge_fill(fd, &window);
		bytes = filled_bytes(fd);
		close(fd);
	}
	assert_int_equal(bytes, HUGE_PAGE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_it_changes_no_byte_and_fills_only_the_window),
		cmocka_unit_test(test_a_window_gets_huge_pages),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
