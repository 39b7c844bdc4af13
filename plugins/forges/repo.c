#include "forges/repo.h"

#include "base/shape.h"
#include "base/strmap.h"
#include "base/text.h"

/* The least that any forge allows. */
enum {
	MOST_DESCRIPTION_BYTES = 140,
	MOST_CONTEXT_BYTES = 255,
	MOST_URL_BYTES = 255
};

static const char *head_of(const struct api *api, const json_t *pull)
{
	return json_string_value(json_field(pull, api->forge->head_field));
}

int repo_pull_head(struct api *api, int pr, char **head, struct error *err)
{
	char *url = api_url(api, api->forge->pull_path, pr, 0);
	json_t *pull;
	int rc = api_call(api, "GET", url, NULL, &pull, err);

	*head = xstrdup(head_of(api, pull));
	if (rc == 0 && !*head)
		rc = error_set(err, ERR_SYSTEM, "GET %s: the reply names no head commit", url);
	json_decref(pull);
	free(url);
	return rc;
}

static char *url_ending_in(const struct api *api, const char *path, const char *value)
{
	struct buf url = {0};

	buf_printf(&url, "%s%s", api->repo_url, path);
	url_encode(&url, value);
	return buf_detach(&url);
}

int repo_find_pull(struct api *api, const char *label, const char *commit, int *pr,
		   struct error *err)
{
	json_t *pulls;
	char *url;
	int rc;

	*pr = 0;
	if (!api->forge->pulls_by_head_path)
		return 0;
	url = url_ending_in(api, api->forge->pulls_by_head_path, label);
	rc = api_call(api, "GET", url, NULL, &pulls, err);
	for (size_t i = 0; i < json_array_size(pulls) && !*pr; i++)
		if (string_equals(head_of(api, json_array_get(pulls, i)), commit))
			*pr = (int)json_int_at(json_array_get(pulls, i), "number");
	json_decref(pulls);
	free(url);
	return rc;
}

int repo_has_commit(struct api *api, const char *commit, bool *has, struct error *err)
{
	char *url = url_ending_in(api, api->forge->commit_path, commit);
	int rc = api_call(api, "GET", url, NULL, NULL, err);

	free(url);
	/* A token that may not look must assume that it is there. */
	*has = api->status != 404 && api->status != 422;
	return api->outage ? rc : 0;
}

char *repo_run_page(struct api *api, int64_t run)
{
	char *url = xasprintf("%s%s%lld", api->repo_url, api->forge->run_path, (long long)run);
	json_t *reply;
	char *page;

	api_call(api, "GET", url, NULL, &reply, &(struct error){0});
	page = xstrdup(json_text_at(reply, "html_url"));
	json_decref(reply);
	free(url);
	return page;
}

int repo_token_login(struct api *api, char **login, struct error *err)
{
	char *url = xasprintf("%s/user", api->root);
	json_t *user;
	int rc = api_call(api, "GET", url, NULL, &user, err);

	*login = xstrdup(json_text_at(user, api->forge->login_field));
	json_decref(user);
	free(url);
	return api->outage ? rc : 0;
}

int repo_check_token(struct api *api, struct buf *sentence, struct error *err)
{
	json_t *repository;
	char *login = NULL;
	int rc = api_call(api, "GET", api->repo_url, NULL, &repository, err);

	if (rc == 0)
		rc = repo_token_login(api, &login, err);
	if (rc == 0)
		buf_printf(sentence, "%s accepts the token%s%s; to post, it needs %s", api->root,
			   login ? " of " : "", login ? login : "", api->forge->rights);
	json_decref(repository);
	free(login);
	return rc;
}

/* GitHub refuses characters of four bytes. True when nothing was lost. */
static bool fit(struct buf *out, const char *text, size_t limit)
{
	struct span rest = utf8_head(span_of(text), limit);
	uint32_t codepoint;

	for (size_t len; (len = utf8_decode(rest, &codepoint)); rest = span_from(rest, len))
		buf_add(out, len == 4 ? span_of("?") : (struct span){rest.data, len});
	return out->len == strlen(text);
}

static json_t *status_body(const struct forge *forge, const struct commit_status *status)
{
	const size_t hash_bytes_added = strlen(" 12345678");
	struct buf context = {0}, description = {0};
	json_t *body;

	/* Two names must not become one by being cut. */
	if (!fit(&context, status->context, MOST_CONTEXT_BYTES - hash_bytes_added))
		buf_printf(&context, " %08x",
			   (unsigned)hash_bytes(HASH_START, span_of(status->context)));
	fit(&description, status->description, MOST_DESCRIPTION_BYTES);
	body = json_pack("{ss ss ss}", "state", forge->states[status->state], forge->context_field,
			 buf_string(&context), "description", buf_string(&description));
	if (string_starts(status->url, "http") && strlen(status->url) <= MOST_URL_BYTES)
		json_object_set_new(body, "target_url", json_string(status->url));
	buf_release(&context);
	buf_release(&description);
	return body;
}

static int send_status(struct api *api, const char *commit, json_t *body, struct error *err)
{
	char *url = url_ending_in(api, "/statuses/", commit);
	int rc = api_call(api, "POST", url, body, NULL, err);

	free(url);
	return rc;
}

int repo_set_status(struct api *api, const struct commit_status *status, struct error *err)
{
	/* Left to itself, GitLab would pick another pipeline, or start one, for a merged result. */
	if (api->forge->pipeline_field && status->pipeline && status->pipeline_commit) {
		json_t *body = status_body(api->forge, status);
		int rc;

		json_object_set_new(body, api->forge->pipeline_field,
				    json_integer(status->pipeline));
		rc = send_status(api, status->pipeline_commit, body, err);
		/* A fork's pipeline belongs to the fork, and is refused here. */
		if (rc == 0 || api->outage)
			return rc;
	}
	return send_status(api, status->commit, status_body(api->forge, status), err);
}
