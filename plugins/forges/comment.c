/*
 * No forge can change a comment on condition that it is still what we read. So every write that
 * may have crossed another is followed by a fresh look, until the oldest of our comments holds what
 * it should and no other is left.
 */
#include "forges/comment.h"

#include "base/shape.h"
#include "forges/repo.h"

enum {
	MOST_ROUNDS = 6
};

struct marked_comment {
	int64_t id;
	char *author;
	struct marker marker;
};

struct delivery {
	struct api *api;
	const struct comment_draft *draft;
	VEC(struct marked_comment) found; /* with our key, by any author */
	char *login;                      /* ours; NULL while unknown */
	bool asked_user, asked_forge;
	int64_t created_id; /* 0 until this delivery has made a comment */
	VEC(int64_t) lost;  /* gone, or not ours to change after all */
	int failures;
	bool done;
	enum comment_result result;
};

static const char *author_of(const struct forge *forge, const json_t *comment)
{
	return json_text_at(json_object_get(comment, forge->author_field), forge->login_field);
}

static void collect(void *context, const json_t *item)
{
	struct delivery *delivery = context;
	const char *author = author_of(delivery->api->forge, item);
	struct marked_comment comment = {.id = json_int_at(item, "id")};

	VEC_EACH (id, &delivery->lost)
		if (*id == comment.id)
			return;
	if (author && !json_true_at(item, "system") &&
	    marker_read(&comment.marker, json_text_at(item, "body")) &&
	    comment.marker.key == delivery->draft->marker.key) {
		comment.author = xstrdup(author);
		VEC_PUSH(&delivery->found, comment);
	}
}

static void forget_found(struct delivery *delivery)
{
	VEC_EACH (comment, &delivery->found)
		free(comment->author);
	VEC_RELEASE(&delivery->found);
}

/* Anyone can paste a marker, and an owner's token would be allowed to edit that comment. */
static bool is_ours(const struct delivery *delivery, const struct marked_comment *comment)
{
	if (delivery->login)
		return strcmp(comment->author, delivery->login) == 0;
	return string_index(delivery->api->forge->actions_logins, comment->author) >= 0;
}

static const struct marked_comment *oldest_of_ours(const struct delivery *delivery)
{
	const struct marked_comment *oldest = NULL;

	VEC_EACH (comment, &delivery->found)
		if (is_ours(delivery, comment) && (!oldest || comment->id < oldest->id))
			oldest = comment;
	return oldest;
}

/* Where nothing names the token, the reply to a new comment will; that one is then removed. */
static int learn_login(struct delivery *delivery, struct error *err)
{
	struct api *api = delivery->api;

	if (delivery->login || delivery->found.len == 0)
		return 0;
	if (!delivery->asked_user && repo_token_login(api, &delivery->login, err))
		return -1;
	delivery->asked_user = true;
	if (!delivery->login && !oldest_of_ours(delivery) && api->forge->identify &&
	    !delivery->asked_forge) {
		delivery->asked_forge = true;
		delivery->login = api->forge->identify(api);
	}
	return 0;
}

static int look(struct delivery *delivery, struct error *err)
{
	const struct forge *forge = delivery->api->forge;
	char *url = api_url(delivery->api, forge->comments_path, delivery->draft->pr, 0);
	int rc;

	string_replace(&url, xasprintf("%s%s", url, forge->comments_query));
	forget_found(delivery);
	rc = api_list(delivery->api, url, collect, delivery, err);
	free(url);
	return rc ? rc : learn_login(delivery, err);
}

static json_t *body_of(const struct delivery *delivery)
{
	return json_pack("{ss}", "body", delivery->draft->body);
}

/* A POST that got no proper answer may have landed, which the next look will show. */
static int create(struct delivery *delivery, struct error *err)
{
	struct api *api = delivery->api;
	char *url = api_url(api, api->forge->comments_path, delivery->draft->pr, 0);
	json_t *reply;
	int rc = api_create(api, url, body_of(delivery), &reply, err);

	if (rc == 0) {
		delivery->created_id = json_int_at(reply, "id");
		if (author_of(api->forge, reply))
			string_replace(&delivery->login, xstrdup(author_of(api->forge, reply)));
	} else if (api->outage && api->status != 403 && api->status != 429 &&
		   api_back_off(api, ++delivery->failures)) {
		rc = 0;
	}
	json_decref(reply);
	free(url);
	return rc;
}

static int change(struct delivery *delivery, const char *method, int64_t id, json_t *body,
		  struct error *err)
{
	struct api *api = delivery->api;
	char *url = api_url(api, api->forge->comment_path, delivery->draft->pr, id);
	int rc = api_call(api, method, url, body, NULL, err);

	free(url);
	return rc;
}

static enum comment_result decide(const struct comment_draft *draft, const struct marker *theirs)
{
	const struct marker *ours = &draft->marker;

	if (marker_is_sibling(theirs, ours))
		return ours->green && !theirs->green ? COMMENT_KEPT_SIBLING : COMMENT_UPDATED;
	if (strcmp(theirs->commit, ours->commit) != 0) {
		if (string_equals(ours->commit, draft->pr_head))
			return COMMENT_UPDATED;
		if (string_equals(theirs->commit, draft->pr_head))
			return COMMENT_KEPT_NEWER;
	}
	return marker_is_later(theirs, ours) ? COMMENT_KEPT_NEWER : COMMENT_UPDATED;
}

/* One that we would not replace stays, for its own writer to move into the oldest. */
static void remove_duplicates(struct delivery *delivery, int64_t kept)
{
	VEC_EACH (comment, &delivery->found)
		if (comment->id != kept && is_ours(delivery, comment) &&
		    decide(delivery->draft, &comment->marker) == COMMENT_UPDATED)
			change(delivery, "DELETE", comment->id, NULL, NULL);
}

static int settle(struct delivery *delivery, const struct marked_comment *oldest, struct error *err)
{
	const struct api *api = delivery->api;

	delivery->result = oldest->id == delivery->created_id
				   ? COMMENT_CREATED
				   : decide(delivery->draft, &oldest->marker);
	if (delivery->result == COMMENT_UPDATED &&
	    change(delivery, api->forge->update_method, oldest->id, body_of(delivery), err)) {
		bool guessed_wrong = api->status == 403 && !api->outage && !delivery->login;

		VEC_PUSH(&delivery->lost, oldest->id);
		return api->status == 404 || guessed_wrong ? 0 : -1;
	}
	remove_duplicates(delivery, oldest->id);
	delivery->done = true;
	return 0;
}

static int play_round(struct delivery *delivery, struct error *err)
{
	int rc = look(delivery, err);
	const struct marked_comment *oldest = rc ? NULL : oldest_of_ours(delivery);

	if (oldest)
		return settle(delivery, oldest, err);
	if (!delivery->created_id)
		return rc ? rc : create(delivery, err);
	/* It is delivered, even if the list fails or lags behind. */
	delivery->result = COMMENT_CREATED;
	delivery->done = true;
	return 0;
}

int comment_deliver(struct api *api, const struct comment_draft *draft, enum comment_result *result,
		    struct error *err)
{
	struct delivery delivery = {.api = api, .draft = draft};
	int rc = 0;

	for (int round = 0; rc == 0 && !delivery.done; round++)
		rc = round < MOST_ROUNDS
			     ? play_round(&delivery, err)
			     : error_set(err, ERR_SYSTEM, "the comment vanishes as it is written");
	*result = delivery.result;
	forget_found(&delivery);
	VEC_RELEASE(&delivery.lost);
	free(delivery.login);
	return rc;
}
