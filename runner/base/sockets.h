/* Where an address leads, and who listens at one on this machine, as /proc/net shows it. */
#pragma once

#include "base/buf.h"

#include <ifaddrs.h>
#include <sys/socket.h>

struct listener {
	uint64_t inode;
	int uid; /* -1 when unknown */
};
struct listeners {
	struct listener *items;
	size_t len, cap;
};

/*
 * localhost:PORT for an address of the machine that has these interfaces. ADDRESS:PORT for one in a
 * private network or in the machine's own, such as a container has. NULL for any other.
 */
char *socket_name(const struct sockaddr *address, const struct ifaddrs *interfaces);
/* These append what they find, and give false when the kernel's table cannot be read. */
bool listeners_on_port(int port, bool datagrams, struct listeners *found);
/* An abstract name starts with @. */
bool listeners_on_name(const char *name, struct listeners *found);
/* The socket behind a descriptor's link in /proc; 0 for anything else. */
uint64_t socket_inode(const char *link);
