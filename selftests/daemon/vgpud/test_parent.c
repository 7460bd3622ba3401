// SPDX-License-Identifier: MIT
/* A device is registered with a module that refuses what it does not know. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <netlink/genl/genl.h>

#include "daemon/vgpud/mediator/parent.h"
#include "daemon/vgpud/model/mediator.h"
#include "daemon/vgpud/model/problem.h"
#include "daemon/vgpud/model/trust.h"

#define NEWEST_OF_0_1_0 VGPU_A_PAGE_ALL

static enum vgpu_attr newest;
static struct vgpu_core_config heard;
static bool has_problem, heard_isolated;

bool netlink_knows(enum vgpu_attr attribute)
{
	return attribute <= newest;
}

struct nl_msg *netlink_message(int cmd, int flags)
{
	struct nl_msg *message = nlmsg_alloc();

	genlmsg_put(message, 0, 0, 0, 0, flags, cmd, 1);
	return message;
}

int netlink_request(struct nl_msg *message, attr_reader *reader, void *data)
{
	struct nlattr *attrs[VGPU_A_MAX + 1];
	int err = genlmsg_parse(nlmsg_hdr(message), 0, attrs, VGPU_A_MAX, NULL);

	for (unsigned int i = newest + 1; i <= VGPU_A_MAX; i++)
		err = attrs[i] ? -EINVAL : err;
	if (!reader) {
		heard = attr_get_config(attrs);
		heard_isolated = attrs[VGPU_A_ISOLATED];
	}
	nlmsg_free(message);
	return err;
}

struct nlmsghdr *netlink_reply(void)
{
	return NULL;
}

const char *netlink_reason(int err)
{
	return "";
}

void problem_set(struct vgpud *vgpud, const char *kind, const char *subject,
		 const char *format, ...)
{
	has_problem = true;
}

void problem_clear(struct vgpud *vgpud, const char *kind, const char *subject)
{
}

bool device_is_cpu(const struct device *device)
{
	return false;
}

bool trust_is_needed(const struct device *device)
{
	return true;
}

void device_set_waiting(struct device *device, bool waiting)
{
}

static void add(bool checkpoints, uint32_t idle_ms)
{
	static struct mediator_ops mediator = { .is_module = true };
	static struct device device;
	static struct vgpud vgpud;
	struct error error;

	vgpud.mediator = &mediator;
	device = (struct device){
		.vgpud = &vgpud,
		.probed = json_object_new_object(),
		.config = { .pci_parent = "no",
			    .checkpoint_cuda = checkpoints,
			    .idle_ms = idle_ms },
		.wanted.core = { .no_checkpoints = !checkpoints,
				 .idle_ms = idle_ms,
				 .steered = true },
	};
	json_object_object_add(device.probed, "cuda", json_object_new_object());
	has_problem = false;
	assert_int_equal(parent_register(&device, &error), 0);
	json_object_put(device.probed);
}

static void an_old_module_takes_it_and_a_lost_setting_is_told(void **state)
{
	newest = NEWEST_OF_0_1_0;
	for (int settings = 0; settings < 4; settings++) {
		add(settings % 2, settings / 2 * 1000);
		assert_int_equal(has_problem, !!settings);
	}
}

static void a_new_module_hears_all(void **state)
{
	newest = VGPU_A_MAX;
	add(false, 1000);
	assert_true(heard.no_checkpoints && heard.steered && !has_problem);
	assert_true(heard_isolated);
	assert_int_equal(heard.idle_ms, 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			an_old_module_takes_it_and_a_lost_setting_is_told),
		cmocka_unit_test(a_new_module_hears_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
