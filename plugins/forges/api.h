/* Calls to one repository on a forge: the token, redirects, rate limits, retries and paging. */
#pragma once

#include "forges/forge.h"
#include "forges/http.h"

#include <jansson.h>

struct api {
	const struct forge *forge;
	char *root; /* without a closing slash; the token goes nowhere else */
	char *repo_url;
	struct strvec headers;
	struct http *http;
	double patience, deadline;

	/* Of the last call. */
	int status;  /* 0 without an answer */
	bool outage; /* it failed in a way that may pass, rather than being refused */
};

/* Each refuses (ERR_USAGE) what cannot be put into a URL as it is. */
int api_check_root(const char *root, struct error *err);
int api_check_repo(const struct forge *forge, const char *repo, struct error *err);

/* `patience` is the time, in seconds, for all calls together. Close `api` even after a failure. */
int api_open(struct api *api, const struct forge *forge, const char *root, const char *repo,
	     const char *token, double patience, struct error *err);
void api_close(struct api *api);
/* The owned URL of one of the forge's paths. */
NEVER_NULL char *api_url(const struct api *api, const char *path, int pr, int64_t id);

/* Takes over `body`, which may be NULL. *reply (optional) is owned, and NULL after a failure. */
int api_call(struct api *api, const char *method, const char *url, json_t *body, json_t **reply,
	     struct error *err);
/* For what must not happen twice: it is repeated only when the forge says that it did nothing. */
int api_create(struct api *api, const char *url, json_t *body, json_t **reply, struct error *err);
/* Lends each item of each page. */
int api_list(struct api *api, const char *url, void (*each)(void *context, const json_t *item),
	     void *context, struct error *err);
/* Waits before the try that follows `failures` failed ones. False when it is time to give up. */
bool api_back_off(const struct api *api, int failures);

/* The member at a path such as "head.sha", or NULL. */
const json_t *json_field(const json_t *object, const char *path);
