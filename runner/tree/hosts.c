#include "tree/hosts.h"

#include "base/files.h"
#include "base/text.h"

#include <netdb.h>

enum {
	LONGEST_SETTINGS = 1 << 20
};

bool server_is_elsewhere(const char *name)
{
	return !strchr("/@", *name) && !string_starts(name, "localhost:");
}

void hosts_in_text(const char *text, struct strvec *hosts)
{
	for (const char *at = text; (at = strstr(at, "://"));) {
		size_t len = strcspn(at += strlen("://"), "/?# \t\r\n\"',");
		const char *sign = memrchr(at, '@', len), *start = sign ? sign + 1 : at;
		char *host = xstrndup(start, len - (size_t)(start - at));

		if (strchr(host, ':') && !string_ends(host, "]")) {
			strvec_push(hosts, host);
		} else if (*host) {
			strvec_pushf(hosts, "%s:80", host);
			strvec_pushf(hosts, "%s:443", host);
		}
		free(host);
	}
}

static bool has_address(const char *host, const char *address)
{
	struct addrinfo *all = NULL;
	char text[NI_MAXHOST];
	bool found = false;

	if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &all) != 0)
		return false;
	for (const struct addrinfo *each = all; each; each = each->ai_next)
		found |= getnameinfo(each->ai_addr, each->ai_addrlen, text, sizeof(text), NULL, 0,
				     NI_NUMERICHOST) == 0 &&
			 string_equals(text, address);
	freeaddrinfo(all);
	return found;
}

/* Without the port, and without the brackets of an IPv6 address. */
static char *host_of(const char *name)
{
	size_t bracket = *name == '[';

	return xstrndup(name + bracket, strcspn(name + bracket, bracket ? "]" : ":"));
}

static bool leads_to(const char *entry, const char *server)
{
	const char *port = strrchr(entry, ':');
	char *host = host_of(entry), *address = host_of(server);
	bool found = port && !strpbrk(host, "/*!$") &&
		     wildcard_matches(port, strrchr(server, ':')) && has_address(host, address);

	free(address);
	free(host);
	return found;
}

bool host_is_common(const struct places *places, const char *server)
{
	struct strvec hosts = {0};
	struct buf settings = {0};
	bool found = false;

	VEC_EACH (file, &places->mirror_files)
		file_read_text(*file, LONGEST_SETTINGS, &settings);
	strvec_push_array(&hosts, places->shared.items);
	strvec_push_array(&hosts, places->mirrors.items);
	hosts_in_text(buf_string(&settings), &hosts);
	VEC_EACH (host, &hosts)
		found = found || leads_to(*host, server);
	buf_release(&settings);
	strvec_release(&hosts);
	return found;
}
