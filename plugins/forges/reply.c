#include "forges/reply.h"

#include "base/text.h"

#include <curl/curl.h>
#include <jansson.h>
#include <time.h>

static void describe_json(const json_t *body, struct buf *out)
{
	static const char *const members[] = {"message", "errors", "error", "error_description"};

	for (size_t i = 0; i < COUNT_OF(members); i++) {
		const json_t *value = json_object_get(body, members[i]);
		char *dumped = json_dumps(value, 0);
		const char *text = dumped ? dumped : json_string_value(value);

		if (text && *text)
			buf_printf(out, "%s%s", out->len ? ", " : "", text);
		free(dumped);
	}
}

void reply_describe(const struct http_reply *reply, struct buf *out)
{
	struct span body = span_trim(buf_span(&reply->body));
	json_t *json = json_loadb(buf_string(&reply->body), reply->body.len, 0, NULL);
	struct buf words = {0};

	describe_json(json, &words);
	/* A proxy's web page explains nothing that its status does not. */
	if (!json && !span_starts(body, "<"))
		buf_add(&words, body);
	buf_printf(out, "HTTP %d%s", reply->status, words.len ? ": " : "");
	text_clean_name(out, utf8_head(buf_span(&words), 300));
	json_decref(json);
	buf_release(&words);
}

static double date_header(const struct http_reply *reply, const char *name)
{
	const char *date = env_get(&reply->headers, name);

	return date ? (double)curl_getdate(date, NULL) : -1;
}

static bool number_header(const struct http_reply *reply, const char *name, double *number)
{
	const char *text = env_get(&reply->headers, name);

	return text && string_to_double(text, number) && *number >= 0;
}

/* By the forge's own clock where it shows one, as ours may differ. */
static double seconds_until(const struct http_reply *reply, double moment)
{
	double now = date_header(reply, "date");

	return MAX(moment - (now > 0 ? now : (double)time(NULL)), 0) + 1;
}

double reply_rate_limit(const struct http_reply *reply)
{
	const double secondary_limit_wait = 60;
	double number;

	if (reply->status != 403 && reply->status != 429 && reply->status != 503)
		return -1;
	if (number_header(reply, "retry-after", &number))
		return number;
	if ((number = date_header(reply, "retry-after")) > 0)
		return seconds_until(reply, number);
	if (string_equals(env_get(&reply->headers, "x-ratelimit-remaining"), "0") &&
	    number_header(reply, "x-ratelimit-reset", &number))
		return seconds_until(reply, number);
	if (reply->status == 429 && number_header(reply, "ratelimit-reset", &number))
		return seconds_until(reply, number);
	if (strcasestr(buf_string(&reply->body), "secondary rate limit"))
		return secondary_limit_wait;
	return reply->status == 429 ? 0 : -1;
}

/* Link: <URL>; rel="prev", <URL>; rel="next" */
static struct span next_query(struct span links)
{
	struct span link, target, path;

	while (span_split(&links, '<', &link))
		if (span_split(&link, '>', &target) &&
		    (span_find(link, "rel=\"next\"") || span_find(link, "rel=next")) &&
		    span_split(&target, '?', &path))
			return target;
	return (struct span){0};
}

char *reply_next_page(const struct http_reply *reply, const char *url)
{
	const char *old_page = strstr(url, "&page=");
	double page;

	VEC_EACH (header, &reply->headers) {
		struct span query = next_query(span_of(string_after(*header, "link=")));

		if (query.len)
			return xasprintf("%.*s?%.*s", (int)strcspn(url, "?"), url,
					 SPAN_ARGS(query));
	}
	if (!number_header(reply, "x-next-page", &page))
		return NULL;
	return xasprintf("%.*s&page=%.0f", (int)(old_page ? (size_t)(old_page - url) : strlen(url)),
			 url, page);
}
