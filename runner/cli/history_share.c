/* culprit history push and pull. */
#include "cli/history_common.h"

#include "base/files.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "forges/http.h"
#include "git/baseline.h"
#include "history/share.h"

enum {
	DEFAULT_TIMEOUT = 120
};

static bool is_address(const char *text)
{
	return text[strcspn(text, "/:")] == ':';
}

/* `trusted` is set when the address comes from the command line or the CI system. */
static char *find_address(const struct history_context *context, bool *trusted, struct error *err)
{
	const char *given = context->options->remote, *name = given ? given : "origin";
	const struct ci *ci = &context->ci;
	char *url = NULL, *key;

	*trusted = true;
	if (given && is_address(given))
		return xstrdup(given);
	if (!given && ci->server_url && ci->repo)
		return xasprintf("%s/%s.git", ci->server_url, ci->repo);
	key = xasprintf("remote.%s.url", name);
	url = context->checkout.root ? checkout_setting(&context->checkout, key) : NULL;
	free(key);
	if (url && !is_address(url))
		string_replace(&url, path_join(context->checkout.root, url));
	if (!url && given && file_exists(given))
		url = path_absolute(given);
	if (!url)
		error_format(err, ERR_USAGE,
			     "there is no remote named %s; give one with --remote URL", name);
	*trusted = url_same_origin(url, ci->server_url);
	return url;
}

/* The CI system's own token is for its own server; CULPRIT_TOKEN is for any that the user names. */
static void choose_credentials(const struct history_context *context, struct remote *remote)
{
	const char *job_token = env_lookup("CI_JOB_TOKEN");
	bool own_server = url_same_origin(remote->url, context->ci.server_url);

	remote->user = "x-access-token";
	remote->token =
		own_server ? ci_token(&context->ci, &context->env) : env_lookup("CULPRIT_TOKEN");
	if (own_server && job_token &&
	    (!remote->token || string_equals(remote->token, job_token))) {
		remote->user = "gitlab-ci-token";
		remote->token = job_token;
	}
}

/* libgit2 refuses a redirect to another host, but would take the token to another port. */
static int refuse_redirect(const struct remote *remote, struct error *err)
{
	char *url = xasprintf("%s/info/refs?service=git-upload-pack", remote->url);
	struct http_request request = {"GET", url, &(struct strvec){0}, NULL, remote->timeout};
	struct http *http = http_new();
	struct http_reply reply = {0};
	int rc = 0;

	if (http_send(http, &request, &reply, err) == 0 && reply.location &&
	    !url_same_origin(reply.location, url))
		rc = error_set(err, ERR_SYSTEM,
			       "the server redirects to %s; if the token may go there, name it "
			       "with --remote",
			       reply.location);
	http_reply_release(&reply);
	http_free(http);
	free(url);
	return rc;
}

static int share(struct history_context *context, bool pushing, struct error *err)
{
	double timeout = context->options->timeout;
	struct remote remote = {.checkout = context->checkout.root ? &context->checkout : NULL,
				.timeout = timeout > 0 ? timeout : DEFAULT_TIMEOUT};
	bool trusted;
	char *url = find_address(context, &trusted, err), *shown;
	size_t added = 0;
	int rc;

	if (!url)
		return -1;
	remote.url = url;
	shown = url_without_credentials(url);
	if (trusted)
		choose_credentials(context, &remote);
	rc = history_context_open(context, !pushing, err);
	if (rc == 0 && remote.token && url_is_http(url))
		rc = refuse_redirect(&remote, err);
	if (rc == 0 &&
	    (pushing ? history_push : history_pull)(context->history, &remote, &added, err))
		rc = error_context(err, "cannot %s %s", pushing ? "push to" : "pull from", shown);
	if (rc == 0) {
		struct buf line = {0};

		buf_printf(&line, "%s %zu new run%s %s %s\n", pushing ? "Pushed" : "Pulled", added,
			   plural(added), pushing ? "to" : "from", shown);
		history_print(&line);
		buf_release(&line);
	}
	free(shown);
	free(url);
	return rc;
}

static int share_main(const void *options, const struct operands *operands, bool pushing,
		      struct error *err)
{
	struct history_context context;
	int rc = history_context_load(&context, options, err);

	if (rc == 0)
		rc = history_check_operands(operands, NULL, err);
	if (rc == 0 && pushing && is_pull_request(&context.ci))
		rc = error_set(
			err, ERR_USAGE,
			"this job tests a pull request, which must not write trunk's history");
	interrupt_watch(); /* so that the temporary repository is removed */
	if (rc == 0)
		rc = share(&context, pushing, err);
	history_context_close(&context);
	return interrupt_signal() ? 128 + interrupt_signal() : rc;
}

static int push_main(const void *options, const struct operands *operands, struct error *err)
{
	return share_main(options, operands, true, err);
}

static int pull_main(const void *options, const struct operands *operands, struct error *err)
{
	return share_main(options, operands, false, err);
}

static const struct cli_option share_options[] = {
	HISTORY_OPTION(remote, TEXT, "URL",
		       "or a remote's name (default: the CI job's repository, or origin)"),
	HISTORY_OPTION(timeout, SECONDS, "SECONDS", "give up on a silent server (default 120)"),
	HISTORY_FILE_OPTIONS,
	{0},
};

const struct cli_command history_push_command = {
	.name = "push",
	.summary = "add the recorded runs to the shared history",
	.usage = "[OPTIONS]",
	.description =
		"Merges the history file into " HISTORY_REF " on the remote. Jobs may push at the "
		"same time. The token, from CULPRIT_TOKEN or the CI system, goes only to an "
		"address given with --remote or by the CI system; elsewhere git's own credentials "
		"are used.",
	.examples = "culprit run --record -- ./unit_tests; culprit history push\n"
		    "culprit history push --remote https://git.example.org/team/kernels.git",
	.options = share_options,
	.options_size = sizeof(struct history_options),
	.main = push_main,
};

const struct cli_command history_pull_command = {
	.name = "pull",
	.summary = "fetch the shared history",
	.usage = "[OPTIONS]",
	.description =
		"Merges " HISTORY_REF " of the remote into the history file, and creates that "
		"if need be. A remote that has no history yet is no error.",
	.examples = "culprit history pull; culprit run --post -- ./unit_tests\n"
		    "culprit history pull --remote upstream",
	.options = share_options,
	.options_size = sizeof(struct history_options),
	.main = pull_main,
};
