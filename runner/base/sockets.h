/* Who listens at an address on this machine, as /proc/net shows it. */
#pragma once

#include "base/buf.h"

#include <sys/socket.h>

struct listener {
	uint64_t inode;
	int uid; /* -1 when unknown */
};
struct listeners {
	struct listener *items;
	size_t len, cap;
};

/* The port of an Internet address of this machine; 0 for any other address. */
int socket_local_port(const struct sockaddr_storage *address);
/* These append what they find, and give false when the kernel's table cannot be read. */
bool listeners_on_port(int port, bool datagrams, struct listeners *found);
/* An abstract name starts with @. */
bool listeners_on_name(const char *name, struct listeners *found);
/* The socket behind a descriptor's link in /proc; 0 for anything else. */
uint64_t socket_inode(const char *link);
