#include "forges/http.h"

#include "config/certificates.h"

#include <ctype.h>
#include <curl/curl.h>

/* Gitea sends all the comments of a pull request at once. */
enum {
	MOST_REPLY_BYTES = 256 << 20
};

struct http {
	CURL *curl;
	char problem[CURL_ERROR_SIZE];
};

struct http *http_new(void)
{
	struct http *http = xcalloc(1, sizeof(*http));

	curl_global_init(CURL_GLOBAL_DEFAULT);
	http->curl = curl_easy_init();
	return http;
}

void http_free(struct http *http)
{
	if (!http)
		return;
	curl_easy_cleanup(http->curl);
	curl_global_cleanup();
	free(http);
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
	struct http_reply *reply = context;

	if (reply->body.len + count > MOST_REPLY_BYTES)
		return 0;
	buf_append(&reply->body, bytes, count);
	return count;
}

static size_t take_header(char *bytes, size_t size, size_t count, void *context)
{
	struct http_reply *reply = context;
	struct span value = {bytes, count}, name;
	char *entry;

	if (!span_split(&value, ':', &name) || name.len == count)
		return count;
	value = span_trim(value);
	entry = xasprintf("%.*s=%.*s", SPAN_ARGS(name), SPAN_ARGS(value));
	for (char *at = entry; *at && *at != '='; at++)
		*at = (char)tolower((unsigned char)*at);
	strvec_push_owned(&reply->headers, entry);
	return count;
}

static void prepare(struct http *http, const struct http_request *request, struct http_reply *reply)
{
	struct certificates certificates = certificates_find();
	CURL *curl = http->curl;

	curl_easy_reset(curl);
	http->problem[0] = '\0';
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, http->problem);
	curl_easy_setopt(curl, CURLOPT_URL, request->url);
	curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "culprit/" CULPRIT_VERSION);
	curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(request->timeout * 1000) + 1);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, reply);
	if (request->body)
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
	/* When a reused connection dies, libcurl sends the request again without telling us. */
	if (string_equals(request->method, "POST"))
		curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, 1L);
	if (certificates.file || certificates.dir) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, certificates.file);
		curl_easy_setopt(curl, CURLOPT_CAPATH, certificates.dir);
	}
}

static int explain(const struct http *http, CURLcode code, struct http_reply *reply,
		   struct error *err)
{
	bool untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;

	if (untrusted || code == CURLE_URL_MALFORMAT || code == CURLE_WRITE_ERROR)
		reply->failure = HTTP_HOPELESS;
	else
		reply->failure = code == CURLE_OPERATION_TIMEDOUT ? HTTP_TIMED_OUT : HTTP_BROKEN;
	return error_set(err, ERR_SYSTEM, "%s%s",
			 http->problem[0] ? http->problem : curl_easy_strerror(code),
			 untrusted ? " (SSL_CERT_FILE names the certificates to trust)" : "");
}

int http_send(struct http *http, const struct http_request *request, struct http_reply *reply,
	      struct error *err)
{
	struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
	char *location = NULL;
	long status = 0;
	CURLcode code;

	*reply = (struct http_reply){0};
	prepare(http, request, reply);
	VEC_EACH (header, request->headers)
		headers = curl_slist_append(headers, *header);
	curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, headers);
	code = curl_easy_perform(http->curl);
	curl_slist_free_all(headers);
	if (code != CURLE_OK)
		return explain(http, code, reply, err);
	curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(http->curl, CURLINFO_REDIRECT_URL, &location);
	reply->status = (int)status;
	reply->location = xstrdup(location);
	return 0;
}

void http_reply_release(struct http_reply *reply)
{
	strvec_release(&reply->headers);
	buf_release(&reply->body);
	free(reply->location);
	*reply = (struct http_reply){0};
}

void url_encode(struct buf *out, const char *text)
{
	char *encoded = curl_easy_escape(NULL, text, 0);

	buf_puts(out, encoded ? encoded : "");
	curl_free(encoded);
}
