#include "session/bisection.h"

#include "base/files.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "model/test_names.h"
#include "session/state.h"
#include "session/trial.h"
#include "verdict/inputs.h"

#include <inttypes.h>
#include <unistd.h>

enum {
	MOST_VOIDS = 3,  /* in a row, before a commit is stepped over */
	MOST_ABSENT = 8, /* commits without any result, before the search is given up */
};

struct work {
	struct bisection *bisection;
	struct session *session;
	char *path;
	json_int_t failure; /* a hash of the failure that is looked for, or 0 before the first */
	struct commit_trial *trial;
	int built, voids;
};

void bisection_add(struct bisection *bisection, const char *commit, struct tally recorded)
{
	struct commit_search *search = &bisection->search;

	strvec_push(&bisection->commits, commit);
	search->commits =
		xrealloc(search->commits, bisection->commits.len * sizeof(*search->commits));
	search->commits[search->count++] = (struct searched_commit){recorded};
}

void bisection_release(struct bisection *bisection)
{
	strvec_release(&bisection->commits);
	free(bisection->search.commits);
}

/* Results hold only for the same test, commands and build. */
static char *path_of_results(const struct work *work, const char *folder)
{
	const struct session_options *options = work->session->options;
	struct buf key = {0};
	char *path;

	buf_printf(&key, "%s\n%s\n%s", work->bisection->test, options->build ? options->build : "",
		   options->variant ? options->variant : "");
	VEC_EACH (suite, &work->session->suites) {
		shell_join(&key, &(*suite)->config->env);
		shell_join(&key, &(*suite)->command.argv);
	}
	path = xasprintf("%s/culprit-bisect-%016" PRIx64 ".json", folder, test_name_hash(key.data));
	buf_release(&key);
	return path;
}

/* A commit that could not be tested is tried again, as the reason may have been mended. */
static void load_results(struct work *work)
{
	const struct bisection *bisection = work->bisection;
	json_t *json = json_load_file(work->path, 0, NULL);

	for (int at = 0; at < bisection->search.count; at++) {
		struct tally live;

		if (json_unpack(json, "{s:[ii]}", bisection->commits.items[at], &live.failures,
				&live.runs) == 0 &&
		    live.failures >= 0 && live.failures <= live.runs)
			bisection->search.commits[at].live = live;
		/* A search that was left long ago, among other commits, was for another failure. */
		if (bisection->search.commits[at].live.failures)
			work->failure = json_int_at(json, "failure");
	}
	json_decref(json);
}

static int save_results(const struct work *work, struct error *err)
{
	const struct bisection *bisection = work->bisection;
	struct buf text = {0};
	int rc;

	buf_printf(&text, "{\"failure\":%" JSON_INTEGER_FORMAT, work->failure);
	for (int at = 0; at < bisection->search.count; at++)
		buf_printf(&text, ",\"%s\":[%d,%d]", bisection->commits.items[at],
			   bisection->search.commits[at].live.failures,
			   bisection->search.commits[at].live.runs);
	buf_puts(&text, "}\n");
	rc = file_write(work->path, buf_span(&text), err);
	buf_release(&text);
	return rc;
}

static void tell(const struct work *work, char *news)
{
	work->bisection->tell(work->bisection->context, work->bisection->commits.items[work->built],
			      news);
	free(news);
}

static void leave_commit(struct work *work)
{
	const struct searched_commit *commit =
		&work->bisection->search.commits[MAX(work->built, 0)];

	if (work->trial && !commit->untestable && commit->live.runs)
		tell(work,
		     xasprintf("failed %d of %d runs", commit->live.failures, commit->live.runs));
	commit_trial_close(work->trial);
	work->trial = NULL;
	work->voids = 0;
}

static void step_over(struct work *work, const char *reason)
{
	work->bisection->search.commits[work->built].untestable = true;
	tell(work, xasprintf("stepped over: %s", reason));
}

/* Every commit runs in today's environment, so only the checkout's own code is held against it. */
static int check_inputs(const struct attempt *attempt, struct error *err)
{
	struct buf why = {0};

	for (size_t at = 0; attempt->details && at < attempt->details->inputs.notable.len; at++) {
		struct used_input *input = &attempt->details->inputs.notable.items[at];

		if (input->facts & (INPUT_DEFINES_ENVIRONMENT | INPUT_LACKING) ||
		    input_standing(input->facts) != STANDING_TAINTED)
			continue;
		inputs_explain(&(struct inputs){.watched = true, .notable = {input, 1}}, &why);
		error_format(err, ERR_SYSTEM, "a run of an older commit proves nothing: %s",
			     why.data);
		buf_release(&why);
		return -1;
	}
	return 0;
}

static bool is_the_failure(struct work *work, const struct cause *cause)
{
	const char *root = cause->marks.len ? cause->marks.items->signature : cause->message;
	json_int_t hash = (json_int_t)(test_name_hash(root ? root : "") >> 12 | 1);

	work->failure = work->failure ? work->failure : hash;
	return work->failure == hash;
}

static int run_once(struct work *work, struct error *err)
{
	struct attempt attempt = commit_trial_run(work->trial);
	bool failed = ending_is_failure(attempt.ending);
	int rc = interrupt_signal() ? 0 : check_inputs(&attempt, err);

	if (rc || interrupt_signal()) {
		attempt_release(&attempt);
		return rc;
	}
	if (failed ? is_the_failure(work, attempt.cause) : attempt.ending == ENDING_PASSED) {
		commit_search_add(&work->bisection->search, work->built, failed);
		work->voids = 0;
		rc = save_results(work, err);
	} else if (++work->voids == MOST_VOIDS) {
		step_over(work, failed         ? "it fails in another way"
				: attempt.note ? attempt.note
					       : ending_names[attempt.ending]);
	}
	attempt_release(&attempt);
	return rc;
}

static int enter_commit(struct work *work, int commit, struct error *err)
{
	const struct bisection *bisection = work->bisection;
	int untestable = 0, runs = 0;

	leave_commit(work);
	work->built = commit;
	if (commit_trial_open(&work->trial, work->session, bisection->commits.items[commit],
			      bisection->test, err))
		return -1;
	if (!commit_trial_problem(work->trial) || interrupt_signal())
		return 0;
	step_over(work, commit_trial_problem(work->trial));
	if (string_equals(commit_trial_problem(work->trial), NO_SUCH_TEST))
		commit_search_note_absence(&work->bisection->search, commit);
	for (int at = 0; at < bisection->search.count; at++) {
		untestable += bisection->search.commits[at].untestable;
		runs += bisection->search.commits[at].live.runs;
	}
	if (!runs && untestable >= MIN(MOST_ABSENT, bisection->search.count - 1))
		return error_set(err, ERR_USAGE,
				 "%s could not be run at any of the last %d commits: %s",
				 bisection->test, untestable, commit_trial_problem(work->trial));
	return 0;
}

int bisection_run(struct bisection *bisection, struct session *session, const char *folder,
		  struct search_state *state, struct error *err)
{
	struct work work = {bisection, session, .built = -1};
	int rc = 0;

	work.path = path_of_results(&work, folder);
	load_results(&work);
	while (rc == 0 && !interrupt_signal() &&
	       (*state = commit_search_weigh(&bisection->search, work.built)).next >= 0)
		rc = state->next == work.built ? run_once(&work, err)
					       : enter_commit(&work, state->next, err);
	leave_commit(&work);
	if (rc == 0 && !interrupt_signal())
		unlink(work.path);
	free(work.path);
	return rc;
}
