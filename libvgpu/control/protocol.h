/* SPDX-License-Identifier: MIT */
/*
 * The control socket, a stream. Each message is one JSON object on one line,
 * and each request gets one reply:
 *
 *   {"version": 1, "command": "show", "vgpu": "a"}
 *   {"result": {...}}  or  {"errno": 2, "error": "there is no vGPU..."}
 *
 * Commands, settings and fields are only ever added. The daemon refuses a
 * command or a setting that it does not know; a client ignores such a field.
 */
#ifndef VGPU_CONTROL_PROTOCOL_H
#define VGPU_CONTROL_PROTOCOL_H

#define CONTROL_SOCKET "control"
#define CONTROL_VERSION 1
#define CONTROL_GROUP "vgpu"

/* With the newline */
#define CONTROL_REQUEST_MAX 8192
#define CONTROL_REPLY_MAX (16 << 20)

#endif
