/* Reading what a forge says beside its data: errors, rate limits and the next page. */
#pragma once

#include "forges/http.h"

/* Appends the status and the forge's explanation, on one line. */
void reply_describe(const struct http_reply *reply, struct buf *out);
/* Seconds to wait; 0 when it is limited but names no time, and -1 when it is not limited. */
double reply_rate_limit(const struct http_reply *reply);
/* The owned URL of the page after `url`, or NULL. Only the query ever differs from `url`. */
char *reply_next_page(const struct http_reply *reply, const char *url);
