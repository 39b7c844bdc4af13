/* One HTTP exchange through libcurl. It follows no redirect and repeats nothing. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

struct http_request {
	const char *method;
	const char *url;
	const struct strvec *headers; /* "Name: value" */
	const char *body;             /* may be NULL */
	double timeout;               /* seconds */
};

enum http_failure {
	HTTP_ANSWERED,
	HTTP_BROKEN, /* no connection, or a lost one: another try may work */
	HTTP_TIMED_OUT,
	HTTP_HOPELESS, /* such as a certificate that is not trusted */
};

struct http_reply {
	enum http_failure failure;
	int status;
	struct strvec headers; /* as an environment, with the names in lower case */
	struct buf body;
	char *location; /* absolute; where a redirect points */
};

/* Keeps connections open between exchanges. */
struct http;

NEVER_NULL struct http *http_new(void);
void http_free(struct http *http);
/* Fails only when no answer came. The caller releases `reply` either way. */
int http_send(struct http *http, const struct http_request *request, struct http_reply *reply,
	      struct error *err);
void http_reply_release(struct http_reply *reply);
/* Appends `text` as one segment of a path or one value of a query. */
void url_encode(struct buf *out, const char *text);
