/* Jenkins, Buildkite, CircleCI and Azure name no API, only the repository or the pull request. */
#include "config/ci_systems.h"

static const struct {
	const char *forge;
	const char *pr_path;  /* between the repository and the number */
	const char *api_path; /* below the web root */
	bool nested;          /* repositories lie in groups of any depth */
	const char *hints[4]; /* in a host's or a provider's name */
} layouts[] = {
	{"github", "/pull/", "/api/v3", false, {"github"}},
	{"gitlab", "/-/merge_requests/", "/api/v4", true, {"gitlab"}},
	{"gitlab", "/merge_requests/", "/api/v4", true, {NULL}},
	{"gitea", "/pulls/", "/api/v1", false, {"gitea", "forgejo", "codeberg"}},
};

/* Splits a web or git URL into a web origin, without credentials, and a path. */
static bool split_url(const char *url, struct buf *origin, struct span *path)
{
	const char *scheme_end = url ? strstr(url, "://") : NULL;
	const char *host = scheme_end ? scheme_end + 3 : url, *host_end, *at;
	bool web = string_starts(url, "http://") || string_starts(url, "https://");

	if (!url || string_starts(url, "file:"))
		return false;
	host_end = host + strcspn(host, scheme_end ? "/" : ":/");
	if (*host_end != (scheme_end ? '/' : ':'))
		return false;
	at = memrchr(host, '@', (size_t)(host_end - host));
	host = at ? at + 1 : host;
	buf_puts(origin, string_starts(url, "http://") ? "http://" : "https://");
	buf_append(origin, host, strcspn(host, web ? "/" : ":/"));
	*path = span_of(host_end + 1);
	return true;
}

/* Whatever precedes OWNER/NAME is the sub-path that the forge is served under. */
static void set_repository(struct ci *ci, size_t layout, const char *origin, struct span path)
{
	const char *last = memrchr(path.data, '/', path.len);
	const char *owner = last && !layouts[layout].nested
				    ? memrchr(path.data, '/', (size_t)(last - path.data))
				    : NULL;
	size_t prefix = owner ? (size_t)(owner - path.data) : 0;

	ci->forge = layouts[layout].forge;
	ci->repo = span_dup(span_from(path, owner ? prefix + 1 : 0));
	ci->server_url = xasprintf("%s%s%.*s", origin, owner ? "/" : "", (int)prefix, path.data);
	ci->api_url = string_equals(ci->server_url, "https://github.com")
			      ? xstrdup("https://api.github.com")
			      : xasprintf("%s%s", ci->server_url, layouts[layout].api_path);
}

bool ci_read_pr_url(struct ci *ci, const char *url)
{
	struct buf origin = {0};
	struct span path = {0};
	const char *number = split_url(url, &origin, &path) ? strrchr(path.data, '/') : NULL;

	for (size_t i = 0; number && i < COUNT_OF(layouts) && !ci->forge; i++) {
		size_t before = (size_t)(number + 1 - path.data), len = strlen(layouts[i].pr_path);

		if (before > len &&
		    span_starts(span_from(path, before - len), layouts[i].pr_path)) {
			set_repository(ci, i, origin.data, (struct span){path.data, before - len});
			ci->pr = (int)ci_number(number + 1);
		}
	}
	buf_release(&origin);
	return ci->forge != NULL;
}

static bool suggests(const char *name, size_t layout)
{
	for (const char *const *hint = layouts[layout].hints; name && *hint; hint++)
		if (strcasestr(name, *hint))
			return true;
	return false;
}

void ci_read_clone_url(struct ci *ci, const char *url, const char *provider)
{
	struct buf origin = {0};
	struct span path;

	if (!split_url(url, &origin, &path))
		return;
	if (string_ends(path.data, ".git"))
		path.len -= strlen(".git");
	else if (string_ends(path.data, "/"))
		path.len--;
	for (size_t i = 0; i < COUNT_OF(layouts) && !ci->forge; i++)
		if (suggests(provider, i))
			set_repository(ci, i, origin.data, path);
	for (size_t i = 0; i < COUNT_OF(layouts) && !ci->forge; i++)
		if (suggests(origin.data, i))
			set_repository(ci, i, origin.data, path);
	if (!ci->forge)
		ci->repo = span_dup(path);
	buf_release(&origin);
}
