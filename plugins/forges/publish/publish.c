#include "forges/publish/publish.h"

#include "base/secrets.h"
#include "base/text.h"
#include "forges/comment.h"
#include "forges/publish/name.h"
#include "forges/publish/target.h"
#include "forges/repo.h"
#include "report/markdown_text.h"
#include "report/wording.h"

#include <time.h>

struct posting {
	const struct post_options *options;
	const struct ci *ci;
	struct target target;
	struct api api;
	struct buf name;
	char *pr_head;
	const char *tested; /* the commit that the results are about */
	bool vouched;       /* for by a flag, the CI system or the forge, not just by the results */
	bool superseded;    /* another run has said something that must stand */
	struct outcome outcome; /* the report's, with our own doubts; owns only those */
	struct report report;
	char *source_url;
	char *run_url;
};

/* Either may be abbreviated. */
static bool same_commit(const char *a, const char *b)
{
	return commit_id_is_valid(a) && commit_id_is_valid(b) &&
	       (string_starts(a, b) || string_starts(b, a));
}

static const char *claimed_commit(const struct results *results)
{
	VEC_EACH (run, &results->runs) {
		const struct revision *revision = &(*run)->facts.revision;
		const char *commit = revision->missing_head ? revision->missing_head
				     : revision->head       ? revision->head
							    : revision->commit;

		if (commit_id_is_valid(commit))
			return commit;
	}
	return NULL;
}

static int find_pull_request(struct posting *posting, struct error *err)
{
	struct target *target = &posting->target;

	if (!target->pr && !target->head)
		return error_set(err, ERR_USAGE,
				 "nothing says what the results are for; give --pr or --commit");
	if (!target->pr && target->ci->head_label &&
	    repo_find_pull(&posting->api, target->ci->head_label, target->head, &target->pr, err))
		return -1;
	return target->pr ? repo_pull_head(&posting->api, target->pr, &posting->pr_head, err) : 0;
}

static void choose_commit(struct posting *posting)
{
	const struct target *target = &posting->target;
	const char *claimed = claimed_commit(posting->report.results);
	const char *const candidates[] = {target->head, claimed, target->ci->commit,
					  posting->pr_head};

	for (size_t i = 0; i < COUNT_OF(candidates) && !posting->tested; i++)
		posting->tested = candidates[i];
	/* The flag says only "this one": the full id, which a status needs, is found elsewhere. */
	if (same_commit(posting->tested, posting->pr_head))
		posting->tested = posting->pr_head;
	else if (same_commit(posting->tested, claimed) && strlen(claimed) > strlen(posting->tested))
		posting->tested = claimed;
	posting->vouched = target->head || posting->tested == posting->pr_head;
}

static bool is_about(const struct revision *revision, const char *commit)
{
	return same_commit(revision->commit, commit) || same_commit(revision->head, commit);
}

/* Doubts that only posting can have. Each keeps a pass from being posted as one. */
static void add_doubts(struct posting *posting)
{
	struct strvec *doubts = &posting->outcome.distrust;
	const char *checked_out = posting->ci->commit_is_trunk ? NULL : posting->target.ci->commit;
	const char *job_status = posting->options->job_status;
	bool jobs_failed = job_status && strcmp(job_status, "success") != 0;

	if ((jobs_failed || posting->ci->other_run_failed) &&
	    report_standing(&posting->report) == STANDING_CLEAR)
		strvec_push(doubts, "a job did not succeed and these results do not show why, "
				    "so some may be missing");
	/* Whoever gives --commit says that the results stand for it. */
	if (posting->options->commit)
		return;
	VEC_EACH (run, &posting->report.results->runs) {
		const struct revision *revision = &(*run)->facts.revision;

		/* A job's own edits, such as a version stamp, are part of how it tests a commit. */
		if (revision->dirty && !posting->ci->system &&
		    report_standing(&posting->report) == STANDING_CLEAR) {
			strvec_push(doubts, "the tests ran with edits that are not committed");
			return;
		}
		if (revision->commit && !revision->missing_head &&
		    !is_about(revision, posting->tested) && !is_about(revision, checked_out)) {
			strvec_pushf(doubts, "some results come from commit %.10s, not from %.10s",
				     revision->commit, posting->tested);
			return;
		}
	}
}

static enum commit_state state_of(const struct report *report)
{
	static const enum commit_state states[] = {[STANDING_CLEAR] = STATE_SUCCESS,
						   [STANDING_BLOCKED] = STATE_FAILURE,
						   [STANDING_UNTRUSTED] = STATE_ERROR};

	return states[report_standing(report)];
}

static struct marker make_marker(const struct posting *posting)
{
	const struct ci *ci = posting->ci;
	struct marker marker = {
		.key = hash_bytes(HASH_START, buf_span(&posting->name)),
		.run = ci->run,
		.attempt = ci->attempt,
		.instance = ci->instance ? hash_bytes(HASH_START, span_of(ci->instance)) : 0,
		.green = state_of(&posting->report) == STATE_SUCCESS,
	};

	snprintf(marker.commit, sizeof(marker.commit), "%s", posting->tested);
	VEC_EACH (run, &posting->report.results->runs)
		marker.started_at = MAX(marker.started_at, (*run)->facts.started_at);
	/* A date in the future would hold the comment against every later run. */
	marker.started_at = MIN(marker.started_at, (int64_t)time(NULL));
	return marker;
}

/* The name goes below a full report, and on the same line as a one-line one. */
static char *make_body(const struct posting *posting, const struct marker *marker)
{
	struct buf body = {0}, footer = {0}, text = {0};
	char short_commit[11];
	struct span trimmed;

	snprintf(short_commit, sizeof(short_commit), "%.10s", posting->tested);
	marker_write(marker, &body);
	markdown_code(&footer, posting->name.data);
	buf_puts(&footer, " at ");
	markdown_code(&footer, short_commit);
	buf_printf(&footer, "%s\n",
		   posting->tested == posting->pr_head ? ""
						       : ", which is not this pull request's head");
	report_markdown(&posting->report, COMMENT_MOST_BYTES - body.len - footer.len - 3, &text);
	trimmed = span_trim(buf_span(&text));
	buf_add(&body, trimmed);
	buf_puts(&body, span_find(trimmed, "\n") ? "\n\n" : " ");
	buf_add(&body, buf_span(&footer));
	buf_release(&footer);
	buf_release(&text);
	return buf_detach(&body);
}

static void tell_result(const struct posting *posting, enum comment_result result)
{
	if (result == COMMENT_KEPT_NEWER)
		console_warn("left the comment on pull request %d alone: it comes from a later run",
			     posting->target.pr);
	else if (result == COMMENT_KEPT_SIBLING)
		console_warn("left the comment on pull request %d alone: it shows the failures of "
			     "another "
			     "job that is also called \"%s\"; give each job its own --job",
			     posting->target.pr, posting->name.data);
	else
		console_warn("%s the comment on pull request %d",
			     result == COMMENT_CREATED ? "posted" : "updated", posting->target.pr);
}

/* A commit that the forge has never seen is not an old head, but a local one, as Jenkins merges. */
static int check_stale(struct posting *posting, bool *stale, struct error *err)
{
	*stale = posting->tested != posting->pr_head;
	if (*stale && !posting->vouched &&
	    repo_has_commit(&posting->api, posting->tested, stale, err))
		return -1;
	if (*stale)
		console_warn("left the comment alone: the results are for commit %.10s, but pull "
			     "request "
			     "%d is at %.10s",
			     posting->tested, posting->target.pr, posting->pr_head);
	return 0;
}

static int post_comment(struct posting *posting, struct error *err)
{
	struct comment_draft draft = {posting->target.pr, posting->pr_head, make_marker(posting),
				      NULL};
	enum comment_result result;
	char *body;
	bool stale;
	int rc = check_stale(posting, &stale, err);

	if (rc || stale)
		return rc;
	draft.body = body = make_body(posting, &draft.marker);
	rc = comment_deliver(&posting->api, &draft, &result, err);
	free(body);
	if (rc)
		return error_context(err, "cannot post the comment");
	tell_result(posting, result);
	posting->superseded = result == COMMENT_KEPT_NEWER || result == COMMENT_KEPT_SIBLING;
	return 0;
}

static int post_status(struct posting *posting, struct error *err)
{
	const struct ci *ci = posting->target.ci;
	bool own_ci = string_equals(ci->system, posting->target.forge->name);
	struct buf context = {0}, description = {0};
	struct commit_status status = {
		.commit = posting->tested,
		.state = state_of(&posting->report),
		.url = posting->run_url,
		.pipeline = own_ci && !posting->options->commit ? ci->run : 0,
		.pipeline_commit = ci->commit,
	};
	int rc;

	/* A status in a pipeline is replaced only by name, and a retry may get another kind of GPU.
	 */
	buf_puts(&context, "culprit / ");
	publish_name(posting->report.results, posting->options, posting->ci,
		     !(posting->target.forge->pipeline_field && status.pipeline) ||
			     posting->options->job,
		     &context);
	secrets_redact(&context);
	buf_printf(&description, "%s: ", report_answer(&posting->report));
	report_headline(&posting->report, &description);
	status.context = context.data;
	status.description = description.data;
	rc = repo_set_status(&posting->api, &status, err);
	if (rc == 0)
		console_warn("set the status \"%s\" of commit %.10s to %s", status.context,
			     status.commit, posting->target.forge->states[status.state]);
	buf_release(&context);
	buf_release(&description);
	return rc ? error_context(err, "cannot set the commit status") : 0;
}

/* A token may have the right to only one of the two, so a refusal of one does not stop the other.
 */
static int post_both(struct posting *posting, struct error *err)
{
	struct error status_err;
	int rc = posting->target.pr ? post_comment(posting, err) : 0;

	if ((rc && posting->api.outage) || posting->superseded || !posting->vouched ||
	    post_status(posting, &status_err) == 0)
		return rc;
	if (rc == 0 && (posting->api.outage || !posting->target.pr))
		return error_set(err, status_err.kind, "%s", status_err.message);
	console_warn("%s", status_err.message);
	return rc;
}

static void link_to_run(struct posting *posting)
{
	const struct ci *ci = posting->ci;
	const struct forge *forge = posting->target.forge;

	if (forge->run_path && posting->target.ci->run && string_equals(ci->system, forge->name))
		posting->run_url = repo_run_page(&posting->api, ci->run);
	if (!posting->run_url)
		posting->run_url = xstrdup(ci->run_url);
	/* A fork's folder does not get to choose where the comment's link to the run leads. */
	VEC_EACH (run, &posting->report.results->runs)
		if (ci->reports_other_run || string_equals((*run)->facts.url, ci->run_url))
			string_replace(&(*run)->facts.url, xstrdup(posting->run_url));
}

static int post(struct posting *posting, struct error *err)
{
	if (target_open(&posting->target, posting->ci, &posting->api, err) ||
	    find_pull_request(posting, err))
		return error_context(err, "cannot post");
	choose_commit(posting);
	link_to_run(posting);
	add_doubts(posting);
	return post_both(posting, err);
}

static void add_how_to_resend(const char *folder, struct error *err)
{
	struct buf message = {0};

	buf_printf(&message, "%s; the results are kept, and `culprit post ", err->message);
	shell_quote(&message, folder);
	error_format(err, err->kind, "%s` can send them later", message.data);
	buf_release(&message);
}

int publish_to_forge(const struct report *report, const struct post_options *options,
		     const struct ci *ci, struct error *err)
{
	struct posting posting = {.options = options,
				  .ci = ci,
				  .target = target_choose(options, ci),
				  .outcome = *report->outcome,
				  .report = *report,
				  .source_url = publish_source_url(options, ci)};
	int rc;

	posting.outcome.distrust = (struct strvec){0};
	strvec_push_array(&posting.outcome.distrust, report->outcome->distrust.items);
	posting.report.outcome = &posting.outcome;
	posting.report.source_url = posting.source_url;
	publish_name(report->results, options, ci, true, &posting.name);
	rc = post(&posting, err);
	if (rc && posting.api.outage && report->folder)
		add_how_to_resend(report->folder, err);
	api_close(&posting.api);
	strvec_release(&posting.outcome.distrust);
	buf_release(&posting.name);
	free(posting.pr_head);
	free(posting.source_url);
	free(posting.run_url);
	return rc;
}
