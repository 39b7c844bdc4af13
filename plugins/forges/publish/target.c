#include "forges/publish/target.h"

#include "forges/repo.h"

#define PATIENCE_VARIABLE "CULPRIT_POST_TIMEOUT"

static int read_patience(double *seconds, struct error *err)
{
	const char *text = env_lookup(PATIENCE_VARIABLE);

	*seconds = 150;
	if (text && !(string_to_double(text, seconds) && *seconds > 0 && *seconds <= 86400))
		return error_set(err, ERR_USAGE,
				 PATIENCE_VARIABLE " is '%s', expected seconds, up to 86400", text);
	return 0;
}

int publish_check_options(const struct post_options *options, struct error *err)
{
	double patience;

	if (read_patience(&patience, err))
		return -1;
	if (options->api_url && api_check_root(options->api_url, err))
		return error_context(err, "--api-url");
	if (options->repo && api_check_repo(forge_find(options->forge), options->repo, err))
		return error_context(err, "--repo");
	if (options->commit && !commit_id_is_valid(options->commit))
		return error_set(
			err, ERR_USAGE,
			"--commit is '%s', expected a commit id of 7 to 64 digits, 0-9 and a-f",
			options->commit);
	return 0;
}

struct target target_choose(const struct post_options *options, const struct ci *ci)
{
	static const struct ci unrelated;
	bool other_forge = options->forge && ci->forge && strcmp(options->forge, ci->forge) != 0;
	bool other_repo = options->repo && ci->repo && strcasecmp(options->repo, ci->repo) != 0 &&
			  !string_equals(options->repo, ci->repo_id);
	bool other_pr = options->pr && ci->pr && options->pr != ci->pr;
	struct target target = {
		.forge = forge_find(options->forge ? options->forge : ci->forge),
		.api_url = options->api_url || other_forge ? options->api_url : ci->api_url,
		.repo = options->repo ? options->repo : ci->repo,
		.ci = other_repo || other_pr ? &unrelated : ci,
	};

	target.pr = options->pr ? options->pr : target.ci->pr;
	target.head = options->commit ? options->commit : target.ci->head;
	if (!target.head && !target.pr)
		target.head = target.ci->commit;
	return target;
}

/* The number is preferred, since GitLab refuses writes to the old path of a moved project. */
static const char *repo_for_api(const struct target *target)
{
	bool numbered = target->forge && target->forge->repo_is_one_segment && target->ci->repo_id;

	return numbered ? target->ci->repo_id : target->repo;
}

static int check_known(const struct target *target, const struct ci *ci, struct error *err)
{
	struct buf missing = {0};

	buf_puts(&missing, target->forge ? "" : " --forge");
	buf_puts(&missing, target->api_url ? "" : " --api-url");
	buf_puts(&missing, repo_for_api(target) ? "" : " --repo");
	if (missing.len == 0) {
		buf_release(&missing);
		return 0;
	}
	error_format(err, ERR_USAGE, "%s where to post; give%s",
		     ci->system ? "the CI system does not say" : "outside CI, nothing says",
		     missing.data);
	buf_release(&missing);
	return -1;
}

int target_open(const struct target *target, const struct ci *ci, struct api *api,
		struct error *err)
{
	struct strvec env = {0};
	const char *token;
	double patience;
	int rc;

	*api = (struct api){0};
	if (check_known(target, ci, err) || read_patience(&patience, err))
		return -1;
	env_inherit(&env);
	token = ci_token(&(struct ci){.system = ci->system, .forge = target->forge->name}, &env);
	if (token)
		rc = api_open(api, target->forge, target->api_url, repo_for_api(target), token,
			      patience, err);
	else
		rc = error_set(err, ERR_USAGE, "no token: set CULPRIT_TOKEN to one with %s",
			       target->forge->rights);
	strvec_release(&env);
	return rc;
}

/* https://HOST/api/v3 belongs to https://HOST, and https://api.HOST likewise. */
static void put_web_root(const struct target *target, struct buf *out)
{
	const char *host = string_after(target->api_url, "https://api.");

	buf_append(out, target->api_url,
		   strlen(target->api_url) - string_ends(target->api_url, "/"));
	if (string_ends(out->data, target->forge->api_suffix)) {
		buf_truncate(out, out->len - strlen(target->forge->api_suffix));
	} else if (host) {
		buf_truncate(out, 0);
		buf_printf(out, "https://%.*s", (int)strcspn(host, "/"), host);
	}
}

char *publish_source_url(const struct post_options *options, const struct ci *ci)
{
	struct target target = target_choose(options, ci);
	struct buf url = {0};

	if (!target.forge || !target.api_url || !target.repo || !strchr(target.repo, '/'))
		return NULL;
	if (ci->server_url && string_equals(ci->forge, target.forge->name))
		buf_puts(&url, ci->server_url);
	else
		put_web_root(&target, &url);
	buf_printf(&url, "/%s%s", target.repo, target.forge->source_path);
	return buf_detach(&url);
}

int publish_check_token(const struct post_options *options, const struct ci *ci,
			struct buf *sentence, struct error *err)
{
	struct target target = target_choose(options, ci);
	struct api api;
	int rc = target_open(&target, ci, &api, err);

	if (rc == 0)
		rc = repo_check_token(&api, sentence, err);
	api_close(&api);
	return rc;
}
