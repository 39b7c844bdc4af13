#include "base/watch/socket_calls.h"

#include "base/sockets.h"
#include "base/watch/writes.h"

#include <stdio.h>
#include <sys/un.h>
#include <sys/xattr.h>

static char *socket_link(const struct sight *sight)
{
	return xasprintf("/proc/%d/fd/%d", sight->call->thread, (int)sight->call->arguments[0]);
}

static bool sends_datagrams(const struct sight *sight)
{
	char *link = socket_link(sight), protocol[16] = "";
	bool datagrams =
		getxattr(link, "system.sockprotoname", protocol, sizeof(protocol) - 1) > 0 &&
		string_starts(protocol, "UDP");

	free(link);
	return datagrams;
}

/* Gives the name of a Unix socket as /proc/net has it, or NULL for an address of another kind. */
static char *read_address(const struct sight *sight, struct sockaddr_storage *address)
{
	size_t len = MIN((socklen_t)call_argument(sight->call, sight->type->path + 1),
			 sizeof(struct sockaddr_un));
	char *name = ((struct sockaddr_un *)address)->sun_path;

	*address = (struct sockaddr_storage){0};
	if (sight_read(sight, sight->type->path, address, len, false) <= 0 ||
	    address->ss_family != AF_UNIX)
		return NULL;
	if (!*name)
		for (char *at = name; at < (char *)address + len; at++)
			*at = (char)(*at ? *at : '@');
	return name;
}

/* Reading the kernel's tables is slow, and a client may connect thousands of times. */
static bool was_just_looked_up(const struct sight *sight, const char *server, bool found_now)
{
	char *key = sight_key(sight, ACCESS_CONNECTED, server, file_clock_now() / 1000000000);
	bool known = strmap_get(&sight->observer->said, key) >= 0;

	if (found_now && !known)
		strmap_set(&sight->observer->said, key, 0);
	else
		free(key);
	return known;
}

/* Gives the port of a server on this machine. One elsewhere has only its name to record. */
static int see_host(const struct sight *sight, const struct sockaddr_storage *address,
		    struct place *server)
{
	struct ifaddrs *interfaces = NULL;
	char *name;
	int port = 0;

	if (address->ss_family != AF_INET && address->ss_family != AF_INET6)
		return 0;
	name = socket_name((const struct sockaddr *)address, NULL);
	/* Listing the interfaces is slow, and loopback is this machine whatever they are. */
	if (!string_starts(name, "localhost:") && getifaddrs(&interfaces) == 0)
		string_replace(&name, socket_name((const struct sockaddr *)address, interfaces));
	if (name) {
		snprintf(server->path, sizeof(server->path), "%s", name);
		if (sscanf(name, "localhost:%d", &port) != 1)
			sight_note(sight, ACCESS_CONNECTED, server);
	}
	freeifaddrs(interfaces);
	free(name);
	return port;
}

void see_connect(const struct sight *sight)
{
	struct sockaddr_storage address;
	const char *name = read_address(sight, &address);
	struct listeners listeners = {0};
	struct place server = {.file.owner = -1};
	int port = see_host(sight, &address, &server);
	bool listed;

	if (name && *name == '@')
		snprintf(server.path, sizeof(server.path), "%s", name);
	else if (!port && (!name || !sight_find(sight, 0, name, true, &server) ||
			   !S_ISSOCK(server.file.mode)))
		return;
	if (was_just_looked_up(sight, server.path, false))
		return;
	listed = port ? listeners_on_port(port, sends_datagrams(sight), &listeners)
		      : listeners_on_name(name, &listeners);
	if (server.file.mode && !listeners.len)
		listeners_on_name(server.path, &listeners);
	/* A socket's file may be served under another name, or from outside this container. */
	if (!listeners.len && (!listed || server.file.mode))
		VEC_PUSH(&listeners, (struct listener){.uid = -1});
	VEC_EACH (listener, &listeners) {
		if (port)
			server.file.owner = listener->uid;
		sight_append(sight, (struct access){.kind = ACCESS_CONNECTED,
						    .other = listener->inode,
						    .file = server.file,
						    .path = server.path});
	}
	was_just_looked_up(sight, server.path, listeners.len > 0);
	VEC_RELEASE(&listeners);
}

int see_bind(const struct sight *sight)
{
	struct sockaddr_storage address;
	const char *name = sight->type->path ? read_address(sight, &address) : NULL;
	char *link = socket_link(sight);
	struct place place;

	sight_append(sight, (struct access){.kind = ACCESS_BOUND, .other = socket_inode(link)});
	free(link);
	if (name && *name && *name != '@' && sight_find(sight, 0, name, false, &place) &&
	    !place.file.mode)
		return see_write(sight, &place, WRITE_REPLACE);
	return 0;
}
