#include "base/sockets.h"

#include "base/files.h"

#include <arpa/inet.h>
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

static bool is_private(const struct in6_addr *host)
{
	const uint8_t *v4 = &host->s6_addr[12];

	if (!IN6_IS_ADDR_V4MAPPED(host))
		return (host->s6_addr[0] & 0xfe) == 0xfc || IN6_IS_ADDR_LINKLOCAL(host);
	return v4[0] == 10 || (v4[0] == 172 && v4[1] >> 4 == 1) || (v4[0] == 192 && v4[1] == 168) ||
	       (v4[0] == 100 && v4[1] >> 6 == 1) || (v4[0] == 169 && v4[1] == 254);
}

static bool is_on_link(const struct in6_addr *host, const struct ifaddrs *interface)
{
	struct in6_addr own, mask;
	bool found = as_ipv6(interface->ifa_addr, &own) && as_ipv6(interface->ifa_netmask, &mask) &&
		     IN6_IS_ADDR_V4MAPPED(&own) == IN6_IS_ADDR_V4MAPPED(host);

	for (size_t i = 0; found && i < sizeof(own.s6_addr); i++)
		found = !((host->s6_addr[i] ^ own.s6_addr[i]) & mask.s6_addr[i]);
	return found;
}

char *socket_name(const struct sockaddr *address, const struct ifaddrs *interfaces)
{
	struct in6_addr host, own;
	char text[INET6_ADDRSTRLEN];
	bool local, near, v4;
	int port;

	/* Both families keep the port in the same place. */
	if (!as_ipv6(address, &host) ||
	    !(port = ntohs(((const struct sockaddr_in *)address)->sin_port)))
		return NULL;
	v4 = IN6_IS_ADDR_V4MAPPED(&host);
	local = IN6_IS_ADDR_LOOPBACK(&host) || IN6_IS_ADDR_UNSPECIFIED(&host) ||
		(v4 && (host.s6_addr[12] == IN_LOOPBACKNET || host.s6_addr[12] == 0));
	near = is_private(&host);
	for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
		local |= as_ipv6(each->ifa_addr, &own) && IN6_ARE_ADDR_EQUAL(&own, &host);
		near |= is_on_link(&host, each);
	}
	if (local || !near)
		return local ? xasprintf("localhost:%d", port) : NULL;
	inet_ntop(v4 ? AF_INET : AF_INET6, &host.s6_addr[v4 ? 12 : 0], text, sizeof(text));
	return xasprintf(v4 ? "%s:%d" : "[%s]:%d", text, port);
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
