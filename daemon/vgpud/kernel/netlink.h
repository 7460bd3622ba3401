/* SPDX-License-Identifier: MIT */
/* Talking to vgpu.ko. Errors are negative errnos, not libnl's codes. */
#ifndef VGPUD_NETLINK_H
#define VGPUD_NETLINK_H

#include <netlink/attr.h>
#include <netlink/msg.h>

#include "daemon/vgpud/mediator.h"

/* @attrs has VGPU_A_MAX + 1 entries. It must not make a request itself. */
typedef int netlink_reader(struct nlattr **attrs, void *data);

/*
 * @on_event gets each notification, and may make requests. @on_overrun follows
 * the loss of some.
 */
int netlink_open(void (*on_event)(int cmd, struct nlattr **attrs),
		 void (*on_overrun)(void));
/* False if the module that is loaded is too old for @attribute. */
bool netlink_knows(enum vgpu_attr attribute);
void netlink_close(void);

/* NULL when out of memory, which the functions below accept. */
struct nl_msg *netlink_message(enum vgpu_cmd cmd, int flags);
void netlink_put(struct nl_msg *message, enum vgpu_attr type, const void *data,
		 size_t bytes);
void netlink_put_u32(struct nl_msg *message, enum vgpu_attr type,
		     uint32_t value);
void netlink_put_u64(struct nl_msg *message, enum vgpu_attr type,
		     uint64_t value);
void netlink_put_string(struct nl_msg *message, enum vgpu_attr type,
			const char *text);
void netlink_put_limits(struct nl_msg *message,
			const struct vgpu_limits *limits);

/* Sends and frees @message. @reader, which may be NULL, gets each reply. */
int netlink_request(struct nl_msg *message, netlink_reader *reader, void *data);

/* The kernel's reason for the last failure, or the text of @err. */
const char *netlink_reason(int err);

/* What is missing or of another size reads as zero. */
uint64_t netlink_number(struct nlattr *attr);
void netlink_get(struct nlattr *attr, void *data, size_t bytes);
void netlink_get_string(struct nlattr *attr, char *text, size_t size);
void netlink_get_limits(struct nlattr **attrs, struct vgpu_limits *limits);

/* Calls @reader for each VGPU_A_PROFILE in the reply being read. */
int netlink_each_profile(netlink_reader *reader, void *data);

#endif
