#include "forges/api.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "forges/reply.h"

#include <ctype.h>
#include <poll.h>

enum {
	MOST_FAILURES = 4,
	MOST_RATE_LIMITS = 6,
	MOST_REDIRECTS = 4,
	MOST_PAGES = 1000,
	LONGEST_EXCHANGE = 15, /* seconds; GitHub itself gives up after 10 */
};

static bool is_graphic(struct span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!isgraph((unsigned char)text.data[i]))
			return false;
	return text.len > 0;
}

int api_check_root(const char *root, struct error *err)
{
	const char *host =
		string_after(root, string_starts(root, "https") ? "https://" : "http://");

	if (strchr(root, '@'))
		return error_set(err, ERR_USAGE,
				 "the API root holds credentials; put the token in CULPRIT_TOKEN");
	if (!is_graphic(span_of(host)) || *host == '/' || strpbrk(host, "?#\\"))
		return error_set(err, ERR_USAGE,
				 "the API root is '%s', expected a URL such as https://HOST/api/v1",
				 root);
	return 0;
}

int api_check_repo(const struct forge *forge, const char *repo, struct error *err)
{
	struct span rest = span_of(repo), segment;
	bool valid = !string_ends(repo, "/");
	int segments = 0;

	for (; span_split(&rest, '/', &segment); segments++)
		valid &= segment.len && !span_equals(segment, ".") && !span_equals(segment, "..");
	for (const char *at = repo; *at; at++)
		valid &= isalnum((unsigned char)*at) || strchr("._-+/", *at);
	if (!valid || (forge && !forge->repo_is_one_segment && segments != 2))
		return error_set(err, ERR_USAGE, "the repository is '%s', expected OWNER/NAME",
				 repo);
	return 0;
}

int api_open(struct api *api, const struct forge *forge, const char *root, const char *repo,
	     const char *token, double patience, struct error *err)
{
	/* A secret pasted into a CI system's settings often ends in a newline. */
	struct span trimmed = span_trim(span_of(token));
	struct buf url = {0};

	*api = (struct api){
		.forge = forge, .patience = patience, .deadline = clock_now() + patience};
	if (api_check_root(root, err) || api_check_repo(forge, repo, err))
		return -1;
	if (!is_graphic(trimmed))
		return error_set(err, ERR_USAGE,
				 "the token is blank, or has a space or line break");
	api->root = xstrndup(root, strlen(root) - string_ends(root, "/"));
	buf_printf(&url, "%s%s", api->root, forge->repos_path);
	if (forge->repo_is_one_segment)
		url_encode(&url, repo);
	else
		buf_puts(&url, repo);
	api->repo_url = buf_detach(&url);
	strvec_pushf(&api->headers, "%s%.*s", forge->token_header, SPAN_ARGS(trimmed));
	strvec_push(&api->headers, "Content-Type: application/json");
	strvec_push_array(&api->headers, (char *const *)forge->headers);
	api->http = http_new();
	return 0;
}

void api_close(struct api *api)
{
	http_free(api->http);
	strvec_release(&api->headers);
	free(api->root);
	free(api->repo_url);
	*api = (struct api){0};
}

char *api_url(const struct api *api, const char *path, int pr, int64_t id)
{
	struct span rest = span_of(path), literal;
	struct buf url = {0};

	buf_puts(&url, api->repo_url);
	while (span_split(&rest, '{', &literal)) {
		buf_add(&url, literal);
		if (span_take(&rest, "pr}"))
			buf_put_int(&url, pr);
		else if (span_take(&rest, "id}"))
			buf_put_int(&url, id);
	}
	return buf_detach(&url);
}

/* False, at once, when the wait would outlast our patience or the run has been interrupted. */
static bool wait_for(const struct api *api, double seconds)
{
	struct pollfd interrupt = {.fd = interrupt_fd(), .events = POLLIN};

	if (clock_now() + seconds >= api->deadline)
		return false;
	poll(&interrupt, 1, (int)(seconds * 1000) + 1);
	return !interrupt_signal();
}

/* Doubles each time, with jitter, since the jobs of a matrix all meet the same outage. */
static double back_off_time(const struct api *api, int failures)
{
	double jitter = 1 + (double)(random_bits() % 256) / 1024;

	return MIN(api->patience / 600, 0.25) * (1 << failures) * jitter;
}

bool api_back_off(const struct api *api, int failures)
{
	return failures < MOST_FAILURES && wait_for(api, back_off_time(api, failures));
}

static bool is_redirect(const struct http_reply *reply)
{
	return reply->location && reply->status >= 301 && reply->status <= 308;
}

static bool lies_below_root(const struct api *api, const char *url)
{
	const char *path = string_after(url, api->root);

	return string_starts(path, "/") && !strstr(path, "/../") && !strcasestr(path, "%2e%2e");
}

/* Follows redirects by hand: libcurl would turn a POST into a GET, and hand the token to anyone. */
static int exchange(struct api *api, struct http_request request, struct http_reply *reply,
		    struct error *err)
{
	char *moved = NULL;
	int rc;

	for (int redirects = 0;; redirects++) {
		request.timeout = MIN(LONGEST_EXCHANGE, api->patience / 4);
		request.timeout = MIN(request.timeout, MAX(api->deadline - clock_now(), 0));
		rc = http_send(api->http, &request, reply, err);
		if (rc || !is_redirect(reply) || !lies_below_root(api, reply->location) ||
		    redirects == MOST_REDIRECTS)
			break;
		string_replace(&moved, xstrdup(reply->location));
		request.url = moved;
		http_reply_release(reply);
	}
	free(moved);
	return rc;
}

static int refusal(const struct api *api, const struct http_reply *reply, struct error *err)
{
	double limit = reply_rate_limit(reply);
	struct buf text = {0};

	reply_describe(reply, &text);
	if (is_redirect(reply)) {
		buf_printf(&text, ": not following the redirect to %.200s; the token stays with %s",
			   reply->location, api->root);
	} else if (limit > 0) {
		buf_puts(&text, " (the forge asks for a wait of ");
		text_duration(&text, limit);
		buf_putc(&text, ')');
	} else if (reply->status == 401) {
		buf_puts(&text, " (the token is wrong or has expired)");
	} else if (reply->status == 403 && limit < 0) {
		buf_printf(&text, " (the token needs %s)", api->forge->rights);
	} else if (reply->status == 404) {
		buf_puts(&text, " (it does not exist, or the token cannot see it)");
	}
	error_format(err, ERR_SYSTEM, "%s", text.data);
	buf_release(&text);
	return -1;
}

static bool may_pass(const struct http_reply *reply)
{
	/* 409 is GitLab's answer to two statuses at once. */
	return reply->failure == HTTP_BROKEN || reply->failure == HTTP_TIMED_OUT ||
	       reply->status >= 500 || reply->status == 408 || reply->status == 409;
}

static int send_patiently(struct api *api, const struct http_request *request, bool repeatable,
			  struct http_reply *reply, struct error *err)
{
	int failures = 0, limits = 0;

	for (;; http_reply_release(reply)) {
		int rc = exchange(api, *request, reply, err);
		double limit = reply_rate_limit(reply);

		api->status = reply->status;
		api->outage = limit >= 0 || may_pass(reply);
		if (reply->status / 100 == 2)
			return 0;
		if (rc == 0)
			refusal(api, reply, err);
		if (limit >= 0 && (repeatable || !may_pass(reply))) {
			if (++limits > MOST_RATE_LIMITS ||
			    !wait_for(api, limit > 0 ? limit : back_off_time(api, limits)))
				return -1;
			continue;
		}
		/* A silent server has already cost far more time than a pause would. */
		failures += reply->failure == HTTP_TIMED_OUT ? 2 : 1;
		if (!repeatable || !api->outage || !api_back_off(api, failures))
			return -1;
	}
}

struct call {
	const char *method, *url;
	json_t *body;
	bool repeatable;
	char *next_page; /* set by the reply, and owned */
};

static int perform(struct api *api, struct call *call, json_t **json, struct error *err)
{
	char *body = json_dumps(call->body, JSON_COMPACT);
	struct http_request request = {call->method, call->url, &api->headers, body, 0};
	struct http_reply reply;
	int rc = send_patiently(api, &request, call->repeatable, &reply, err);

	/* Anyone's comment may hold a NUL. */
	if (json)
		*json = rc ? NULL
			   : json_loadb(buf_string(&reply.body), reply.body.len, JSON_ALLOW_NUL,
					NULL);
	if (rc == 0 && json && !*json)
		rc = error_set(err, ERR_SYSTEM, "the reply is not JSON; is %s the API root of %s?",
			       api->root, api->forge->name);
	if (rc)
		error_format_context(err, "%s %s", call->method, call->url);
	else if (string_equals(call->method, "GET") && json && json_is_array(*json))
		call->next_page = reply_next_page(&reply, call->url);
	http_reply_release(&reply);
	json_decref(call->body);
	free(body);
	return rc;
}

int api_call(struct api *api, const char *method, const char *url, json_t *body, json_t **reply,
	     struct error *err)
{
	struct call call = {method, url, body, true, NULL};
	int rc = perform(api, &call, reply, err);

	free(call.next_page);
	return rc;
}

int api_create(struct api *api, const char *url, json_t *body, json_t **reply, struct error *err)
{
	return perform(api, &(struct call){"POST", url, body, false, NULL}, reply, err);
}

int api_list(struct api *api, const char *url, void (*each)(void *context, const json_t *item),
	     void *context, struct error *err)
{
	char *page = xstrdup(url);
	int rc = 0;

	for (int pages = 1; page && rc == 0; pages++) {
		struct call call = {"GET", page, NULL, true, NULL};
		json_t *items;

		rc = perform(api, &call, &items, err);
		if (rc == 0 && !json_is_array(items))
			rc = error_set(err, ERR_SYSTEM, "GET %s: the reply is not a list", page);
		if (call.next_page && (pages == MOST_PAGES || string_equals(call.next_page, page)))
			rc = error_set(err, ERR_SYSTEM, "GET %s: the list does not end", url);
		for (size_t i = 0; i < json_array_size(items); i++)
			each(context, json_array_get(items, i));
		json_decref(items);
		string_replace(&page, call.next_page);
	}
	free(page);
	return rc;
}

const json_t *json_field(const json_t *object, const char *path)
{
	struct span rest = span_of(path), name;

	while (span_split(&rest, '.', &name)) {
		char *key = span_dup(name);

		object = json_object_get(object, key);
		free(key);
	}
	return object;
}
