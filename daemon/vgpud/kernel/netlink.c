// SPDX-License-Identifier: MIT
#include <errno.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/family.h>
#include <netlink/genl/genl.h>
#include <stdio.h>
#include <string.h>

#include "daemon/vgpud/kernel/netlink.h"

/* Room for the facts and every profile, so that no nla_put() can fail. */
#define NETLINK_MESSAGE_BYTES (VGPU_FACTS_MAX + 16 * KIB)
#define NETLINK_EVENT_BUFFER_BYTES MIB

struct exchange {
	netlink_reader *reader;
	void *data;
	int err;
	bool done;
};

static struct {
	struct nl_sock *requests, *events;
	struct event *readable;
	int family;
	void (*on_event)(int cmd, struct nlattr **attrs);
	void (*on_overrun)(void);
	struct nlmsghdr *reply; /* the one being read */
	char reason[256];
} netlink;

uint64_t netlink_number(struct nlattr *attr)
{
	if (attr && nla_len(attr) == sizeof(uint32_t))
		return nla_get_u32(attr);
	return attr && nla_len(attr) == sizeof(uint64_t) ? nla_get_u64(attr) :
							   0;
}

void netlink_get(struct nlattr *attr, void *data, size_t bytes)
{
	memset(data, 0, bytes);
	if (attr && (size_t)nla_len(attr) == bytes)
		memcpy(data, nla_data(attr), bytes);
}

void netlink_get_string(struct nlattr *attr, char *text, size_t size)
{
	snprintf(text, size, "%.*s", attr ? nla_len(attr) : 0,
		 attr ? (const char *)nla_data(attr) : "");
}

void netlink_get_limits(struct nlattr **attrs, struct vgpu_limits *limits)
{
	*limits = (struct vgpu_limits){
		.memory_bytes = netlink_number(attrs[VGPU_A_MEMORY_BYTES]),
		.bandwidth = netlink_number(attrs[VGPU_A_BANDWIDTH]),
		.weight = netlink_number(attrs[VGPU_A_WEIGHT]),
		.cap_percent = netlink_number(attrs[VGPU_A_CAP_PERCENT]),
		.priority = netlink_number(attrs[VGPU_A_PRIORITY]),
		.slices = netlink_number(attrs[VGPU_A_SLICES]),
	};
}

int netlink_each_profile(netlink_reader *reader, void *data)
{
	struct nlattr *attr, *attrs[VGPU_A_MAX + 1];
	int left, err = 0;

	nlmsg_for_each_attr(attr, netlink.reply, GENL_HDRLEN, left)
		if (nla_type(attr) == VGPU_A_PROFILE &&
		    !nla_parse_nested(attrs, VGPU_A_MAX, attr, NULL))
			err = err ?: reader(attrs, data);
	return err;
}

struct nl_msg *netlink_message(enum vgpu_cmd cmd, int flags)
{
	struct nl_msg *message = nlmsg_alloc_size(
		cmd == VGPU_CMD_DEVICE_ADD ? NETLINK_MESSAGE_BYTES : 4 * KIB);

	if (message)
		genlmsg_put(message, NL_AUTO_PORT, NL_AUTO_SEQ, netlink.family,
			    0, flags, cmd, VGPU_GENL_VERSION);
	return message;
}

void netlink_put(struct nl_msg *message, enum vgpu_attr type, const void *data,
		 size_t bytes)
{
	if (message)
		nla_put(message, type, (int)bytes, data);
}

void netlink_put_u32(struct nl_msg *message, enum vgpu_attr type,
		     uint32_t value)
{
	netlink_put(message, type, &value, sizeof(value));
}

void netlink_put_u64(struct nl_msg *message, enum vgpu_attr type,
		     uint64_t value)
{
	netlink_put(message, type, &value, sizeof(value));
}

void netlink_put_string(struct nl_msg *message, enum vgpu_attr type,
			const char *text)
{
	netlink_put(message, type, text, strlen(text) + 1);
}

void netlink_put_limits(struct nl_msg *message,
			const struct vgpu_limits *limits)
{
	netlink_put_u64(message, VGPU_A_MEMORY_BYTES, limits->memory_bytes);
	netlink_put_u64(message, VGPU_A_BANDWIDTH, limits->bandwidth);
	netlink_put_u32(message, VGPU_A_WEIGHT, limits->weight);
	netlink_put_u32(message, VGPU_A_CAP_PERCENT, limits->cap_percent);
	netlink_put_u32(message, VGPU_A_PRIORITY, limits->priority);
	netlink_put_u32(message, VGPU_A_SLICES, limits->slices);
}

static int netlink_on_reply(struct nl_msg *message, void *data)
{
	struct nlattr *attrs[VGPU_A_MAX + 1];
	struct exchange *exchange = data;

	/* After a failure the rest is still read, to keep the socket in step. */
	if (exchange->err || !exchange->reader)
		return NL_OK;
	netlink.reply = nlmsg_hdr(message);
	if (genlmsg_parse(netlink.reply, 0, attrs, VGPU_A_MAX, NULL))
		exchange->err = -EPROTO;
	else
		exchange->err = exchange->reader(attrs, exchange->data);
	return NL_OK;
}

static int netlink_on_done(struct nl_msg *message, void *data)
{
	struct nlmsghdr *header = nlmsg_hdr(message);
	struct exchange *exchange = data;

	/* Both an ACK and the end of a dump begin with an errno. */
	if (!exchange->err && nlmsg_datalen(header) >= (int)sizeof(int))
		exchange->err = MIN(*(int *)nlmsg_data(header), 0);
	exchange->done = true;
	return NL_STOP;
}

static int netlink_on_error(struct sockaddr_nl *peer, struct nlmsgerr *failure,
			    void *data)
{
	struct nlmsghdr *header = (struct nlmsghdr *)failure - 1;
	struct exchange *exchange = data;

	if ((header->nlmsg_flags & NLM_F_ACK_TLVS) &&
	    (header->nlmsg_flags & NLM_F_CAPPED))
		netlink_get_string(nlmsg_find_attr(header, sizeof(*failure),
						   NLMSGERR_ATTR_MSG),
				   netlink.reason, sizeof(netlink.reason));
	exchange->err = failure->error;
	exchange->done = true;
	return NL_SKIP;
}

int netlink_request(struct nl_msg *message, netlink_reader *reader, void *data)
{
	struct exchange exchange = { .reader = reader, .data = data };
	struct nl_sock *sock = netlink.requests;
	int status;

	netlink.reason[0] = '\0';
	if (!message)
		return -ENOMEM;
	nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, netlink_on_reply,
			    &exchange);
	nl_socket_modify_cb(sock, NL_CB_FINISH, NL_CB_CUSTOM, netlink_on_done,
			    &exchange);
	nl_socket_modify_cb(sock, NL_CB_ACK, NL_CB_CUSTOM, netlink_on_done,
			    &exchange);
	nl_socket_modify_err_cb(sock, NL_CB_CUSTOM, netlink_on_error,
				&exchange);
	status = nl_send_auto(sock, message);
	nlmsg_free(message);
	while ((status >= 0 || status == -NLE_DUMP_INTR) && !exchange.done)
		status = nl_recvmsgs_default(sock);
	if (status == -NLE_DUMP_INTR)
		return -EINTR;
	if (status < 0)
		log_line("netlink failed: %s", nl_geterror(status));
	return status < 0 ? -EIO : exchange.err;
}

const char *netlink_reason(int err)
{
	return *netlink.reason ? netlink.reason : strerror(-err);
}

static int netlink_on_event(struct nl_msg *message, void *data)
{
	struct nlmsghdr *header = nlmsg_hdr(message);
	struct nlattr *attrs[VGPU_A_MAX + 1];

	/* Any process can send to a netlink socket. */
	if (!nlmsg_get_src(message)->nl_pid &&
	    header->nlmsg_type == netlink.family &&
	    !genlmsg_parse(header, 0, attrs, VGPU_A_MAX, NULL))
		netlink.on_event(genlmsg_hdr(header)->cmd, attrs);
	return NL_OK;
}

static void netlink_on_readable(int fd, short what, void *data)
{
	/* That is libnl's name for ENOBUFS. */
	if (nl_recvmsgs_default(netlink.events) == -NLE_NOMEM)
		netlink.on_overrun();
}

static struct nl_sock *netlink_connect(void)
{
	struct nl_sock *sock = nl_socket_alloc();
	const int on = 1;

	if (!sock || genl_connect(sock)) {
		nl_socket_free(sock);
		return NULL;
	}
	nl_socket_set_buffer_size(sock, NETLINK_EVENT_BUFFER_BYTES,
				  2 * NETLINK_MESSAGE_BYTES);
	setsockopt(nl_socket_get_fd(sock), SOL_NETLINK, NETLINK_EXT_ACK, &on,
		   sizeof(on));
	setsockopt(nl_socket_get_fd(sock), SOL_NETLINK, NETLINK_CAP_ACK, &on,
		   sizeof(on));
	return sock;
}

bool netlink_knows(enum vgpu_attr attribute)
{
	struct genl_family *family;
	struct nl_cache *families;
	struct nl_sock *socket = netlink_connect();
	bool knows = true;

	if (socket && !genl_ctrl_alloc_cache(socket, &families)) {
		family = genl_ctrl_search_by_name(families, VGPU_GENL_NAME);
		knows = !family || genl_family_get_maxattr(family) >= attribute;
		genl_family_put(family);
		nl_cache_free(families);
	}
	nl_socket_free(socket);
	return knows;
}

int netlink_open(void (*on_event)(int cmd, struct nlattr **attrs),
		 void (*on_overrun)(void))
{
	int group;

	netlink.on_event = on_event;
	netlink.on_overrun = on_overrun;
	netlink.requests = netlink_connect();
	netlink.events = netlink_connect();
	if (!netlink.requests || !netlink.events)
		return -EPROTONOSUPPORT;
	netlink.family = genl_ctrl_resolve(netlink.requests, VGPU_GENL_NAME);
	group = genl_ctrl_resolve_grp(netlink.requests, VGPU_GENL_NAME,
				      VGPU_GENL_EVENTS);
	if (netlink.family < 0 || group < 0)
		return -ENOENT;
	if (nl_socket_add_membership(netlink.events, group))
		return -EPERM;
	/* Each request is read to its end before the next is sent. */
	nl_socket_disable_seq_check(netlink.requests);
	nl_socket_disable_seq_check(netlink.events);
	nl_socket_set_nonblocking(netlink.events);
	nl_socket_modify_cb(netlink.events, NL_CB_VALID, NL_CB_CUSTOM,
			    netlink_on_event, NULL);
	netlink.readable =
		event_new(vgpud.base, nl_socket_get_fd(netlink.events),
			  EV_READ | EV_PERSIST, netlink_on_readable, NULL);
	return !netlink.readable || event_add(netlink.readable, NULL) ?
		       -ENOMEM :
		       0;
}

void netlink_close(void)
{
	if (netlink.readable)
		event_free(netlink.readable);
	nl_socket_free(netlink.events);
	nl_socket_free(netlink.requests);
}
