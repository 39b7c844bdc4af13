#include "base/sockets.h"

#include "base/files.h"

#include <ifaddrs.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <unistd.h>

enum {
	STATE_LISTEN = 10,
	STATE_UNCONNECTED = 7,
	UNIX_ACCEPTS = 1 << 16
};

/* IPv4 takes its mapped form, so that there is one kind of address to compare. */
static bool as_ipv6(const struct sockaddr *address, struct in6_addr *out)
{
	*out = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
	if (address && address->sa_family == AF_INET)
		memcpy(&out->s6_addr[12], &((const struct sockaddr_in *)address)->sin_addr, 4);
	else if (address && address->sa_family == AF_INET6)
		*out = ((const struct sockaddr_in6 *)address)->sin6_addr;
	else
		return false;
	return true;
}

static bool is_local(const struct in6_addr *address)
{
	bool found = IN6_IS_ADDR_LOOPBACK(address) || IN6_IS_ADDR_UNSPECIFIED(address) ||
		     (IN6_IS_ADDR_V4MAPPED(address) &&
		      (address->s6_addr[12] == IN_LOOPBACKNET || address->s6_addr[12] == 0));
	struct ifaddrs *interfaces;
	struct in6_addr own;

	if (found || getifaddrs(&interfaces) != 0)
		return found;
	for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next)
		found |= as_ipv6(each->ifa_addr, &own) && IN6_ARE_ADDR_EQUAL(&own, address);
	freeifaddrs(interfaces);
	return found;
}

int socket_local_port(const struct sockaddr_storage *address)
{
	struct in6_addr host;

	if (!as_ipv6((const struct sockaddr *)address, &host) || !is_local(&host))
		return 0;
	/* Both families keep the port in the same place. */
	return ntohs(((const struct sockaddr_in *)address)->sin_port);
}

static bool scan_ports(const char *table, int port, unsigned wanted, struct listeners *found)
{
	FILE *stream = fopen(table, "re");
	char line[512];

	if (!stream)
		return false;
	while (fgets(line, sizeof(line), stream)) {
		struct listener listener;
		unsigned own_port, state;

		if (sscanf(line, "%*s %*[0-9A-F]:%x %*s %x %*s %*s %*s %d %*s %" SCNu64, &own_port,
			   &state, &listener.uid, &listener.inode) == 4 &&
		    own_port == (unsigned)port && state == wanted)
			VEC_PUSH(found, listener);
	}
	fclose(stream);
	return true;
}

bool listeners_on_port(int port, bool datagrams, struct listeners *found)
{
	unsigned state = datagrams ? STATE_UNCONNECTED : STATE_LISTEN;

	/* A kernel without IPv6 has no second table. */
	scan_ports(datagrams ? "/proc/net/udp6" : "/proc/net/tcp6", port, state, found);
	return scan_ports(datagrams ? "/proc/net/udp" : "/proc/net/tcp", port, state, found);
}

bool listeners_on_name(const char *name, struct listeners *found)
{
	FILE *stream = fopen("/proc/net/unix", "re");
	char line[512];

	if (!stream)
		return false;
	while (fgets(line, sizeof(line), stream)) {
		struct listener listener = {.uid = -1};
		unsigned flags, type;
		int name_at = 0;

		line[strcspn(line, "\n")] = '\0';
		if (sscanf(line, "%*s %*s %*s %x %x %*s %" SCNu64 " %n", &flags, &type,
			   &listener.inode, &name_at) == 3 &&
		    (flags & UNIX_ACCEPTS || type == SOCK_DGRAM) &&
		    string_equals(line + name_at, name))
			VEC_PUSH(found, listener);
	}
	fclose(stream);
	return true;
}

uint64_t socket_inode(const char *link)
{
	char target[64] = "";
	const char *number = readlink(link, target, sizeof(target) - 1) > 0
				     ? string_after(target, "socket:[")
				     : NULL;

	return number ? strtoull(number, NULL, 10) : 0;
}
