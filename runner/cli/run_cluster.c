/* `culprit run --on slurm`: what the tasks are told, and what is done before and after them. */
#include "cli/run.h"

#include "base/clock.h"
#include "base/files.h"
#include "cli/commands.h"
#include "cluster/gather.h"
#include "cluster/stage.h"
#include "config/stacks.h"
#include "git/repository.h"
#include "history/history.h"

#include <unistd.h>

enum {
	USUAL_SHARDS = 4,
	MOST_SHARDS = 1000 /* Slurm's default limit on an array's indices */
};
/* Beyond a test's grace: for scancel, for the tasks to end, and for the reports. */
#define CANCEL_SECONDS 10.0

struct submission {
	const struct run_options *options;
	const struct session_options *session;
	struct array_plan plan;
	struct revision revision;
	struct strvec env;
	char *stage, *history;
};

static int check_options(const struct run_options *options, struct error *err)
{
	const char *refused = options->filters.shard ? "--shard; --shards N divides the tests"
			      : options->resume      ? "--resume; a lost shard resumes by itself"
			      : options->last_failed ? "--last-failed; choose tests with --filter"
						     : NULL;

	if (refused)
		return error_set(err, ERR_USAGE, "--on slurm cannot be combined with %s", refused);
	if (options->cluster.shards > MOST_SHARDS)
		return error_set(err, ERR_USAGE, "--shards is %d, expected at most %d",
				 options->cluster.shards, MOST_SHARDS);
	return slurm_check(&options->cluster.sbatch, err);
}

/* One unless something says otherwise: without a GPU, a GPU suite skips its tests. */
static int choose_gpus(const char *given, const struct session_options *session, int *gpus,
		       struct error *err)
{
	if (given && (!string_to_int(given, gpus) || *gpus < 0))
		return error_set(err, ERR_USAGE, "--gpus is '%s', expected a whole number", given);
	if (given)
		return 0;
	*gpus = 1;
	VEC_EACH (rule, &session->config->tests)
		*gpus = MAX(*gpus, rule->gpus);
	VEC_EACH (suite, &session->suites) {
		*gpus = MAX(*gpus, (*suite)->gpus);
		VEC_EACH (rule, &(*suite)->tests)
			*gpus = MAX(*gpus, rule->gpus);
	}
	return 0;
}

/* 0 when no number of workers is given. */
static int choose_cpus(const struct session_options *session)
{
	int cpus = 0;

	if (session->jobs)
		return MAX(session->jobs, 0);
	VEC_EACH (suite, &session->suites)
		cpus = MAX(cpus, (*suite)->jobs ? (*suite)->jobs : session->config->jobs);
	return cpus;
}

/* Drawn once, since a seed can decide which tests a suite has. */
static int make_environment(const struct config *config, struct strvec *env, struct error *err)
{
	struct strvec seeds = {0};
	struct stacks *stacks;

	if (stacks_load(&stacks, config->stacks, err))
		return -1;
	env_inherit(env);
	ci_remove_tokens(env);
	stacks_choose_seeds(stacks, env, random_bits(), &seeds);
	env_apply(env, &seeds);
	strvec_release(&seeds);
	stacks_free(stacks);
	return 0;
}

static int find_revision_and_history(struct submission *submission, struct error *err)
{
	const struct session_options *session = submission->session;
	struct repository *repository = NULL;
	int rc = session_open_repository(session, &repository, &submission->revision, err);

	submission->history = session_history_path(session, submission->revision.root);
	repository_free(repository);
	return rc;
}

static int make_plan(struct submission *submission, struct error *err)
{
	const struct run_options *options = submission->options;
	const struct session_options *session = submission->session;
	struct array_plan *plan = &submission->plan;

	*plan = (struct array_plan){
		.shards = options->cluster.shards ? options->cluster.shards : USUAL_SHARDS,
		.request = {.cpus = choose_cpus(session),
			    .options = &options->cluster.sbatch,
			    .env = &submission->env},
		.fail_fast = options->fail_fast,
	};
	if (options->deadline > 0) {
		double end = clock_now() + options->deadline;
		double reserve =
			MIN(options->deadline / 2, session->config->grace + CANCEL_SECONDS +
							   MIN(options->deadline / 50, 30));

		plan->cancel_at = end - reserve;
		plan->leave_at = end - reserve / 2;
	}
	if (check_options(options, err) ||
	    choose_gpus(options->cluster.gpus, session, &plan->request.gpus, err) ||
	    make_environment(session->config, &submission->env, err))
		return -1;
	return find_revision_and_history(submission, err);
}

/* Shards are matched up by the name of their suite. */
static int check_kept_runs(const struct submission *submission, const struct results *kept,
			   struct error *err)
{
	VEC_EACH (run, &kept->runs)
		VEC_EACH (earlier, &(*run)->suites)
			VEC_EACH (suite, &submission->session->suites)
				if ((*run)->facts.shards &&
				    string_equals(earlier->name, (*suite)->name))
					return error_set(err, ERR_USAGE,
							 "%s already holds shards of the suite %s; "
							 "name this one with --suite",
							 run_folder(submission->options),
							 earlier->name);
	return 0;
}

static void spell_option(const struct cli_option *option, const void *slot, struct strvec *words)
{
	const char *name = option->name;

	if (option->type == OPTION_FLAG && *(const bool *)slot)
		strvec_pushf(words, "--%s", name);
	else if (option->type == OPTION_TEXT && *(const char *const *)slot)
		strvec_pushf(words, "--%s=%s", name, *(const char *const *)slot);
	else if (option->type == OPTION_COUNT && *(const int *)slot)
		strvec_pushf(words, "--%s=%d", name, *(const int *)slot);
	else if (option->type == OPTION_SECONDS && *(const double *)slot > 0)
		strvec_pushf(words, "--%s=%.17g", name, *(const double *)slot);
	else if (option->type == OPTION_LIST)
		VEC_EACH (value, (const struct strvec *)slot)
			strvec_pushf(words, "--%s=%s", name, *value);
}

/* Every option goes to the tasks unless it is taken out here, so a new one needs no thought. */
static int write_script(const struct submission *submission, const struct strvec *command,
			struct error *err)
{
	struct run_options task = *submission->options;
	const char *history = submission->history;
	/* One that cannot be read is left to the tasks, which go on without it and say why. */
	char *copy = history ? stage_add_history(submission->stage, history, NULL) : NULL;
	char *plan = copy && !task.filters.plan ? stage_add_plan(submission->stage, copy) : NULL;
	struct strvec words = {0};
	int rc;

	memset(&task.cluster, 0, sizeof(task.cluster));
	task.task = submission->stage;
	task.filters.history = copy ? copy : history;
	task.filters.plan = plan ? plan : task.filters.plan;
	task.out = task.destination.api_url = NULL;
	task.append = task.post = false;
	task.deadline = 0;
	for (const struct cli_option *option = run_command.options; option->name; option++)
		spell_option(option, (const char *)&task + option->offset, &words);
	rc = stage_write_script(submission->stage, &words, submission->plan.shards, command, err);
	strvec_release(&words);
	free(copy);
	free(plan);
	return rc;
}

static int gather(const struct submission *submission, const struct array_end *end,
		  struct run_product *product, struct error *err)
{
	struct gathering gathering = {run_folder(submission->options), product->results.runs.len,
				      submission->session, &submission->revision,
				      submission->history};

	run_product_release(product);
	if (gather_shards(&gathering, end, &product->folder, &product->results, err))
		return error_context(err, "the shards' results stay in %s", submission->stage);
	product->reportable = product->whole = true;
	product->incomplete = end->doubts.len > 0;
	product->signal = end->signal;
	if (!end->tasks_remain)
		tree_remove(submission->stage);
	return end->refusal ? error_set(err, ERR_USAGE, "%s", end->refusal) : 0;
}

/* Until the shards are back, the journal ends in a run that has not ended, in case we are killed.
 */
static int wait_for_tasks(const struct array_plan *plan, const char *folder, struct array_end *end,
			  struct error *err)
{
	char *path = path_join(folder, JOURNAL_NAME);
	struct run waiting = {0};
	struct journal journal;
	int rc = journal_open(&journal, path, err);
	int64_t size = folder_journal_size(folder);

	if (rc == 0) {
		journal_begin(&journal, &waiting);
		rc = journal_close(&journal, err) ? -1 : array_run(plan, end, err);
		if (truncate(path, size) != 0 && rc == 0)
			rc = error_errno(err, "cannot write %s", path);
	}
	free(path);
	return rc;
}

static int run_tasks(struct submission *submission, const struct strvec *command,
		     struct run_product *product, struct error *err)
{
	struct array_plan *plan = &submission->plan;
	struct array_end end = {0};
	int rc;

	submission->stage = stage_create(product->folder.path, err);
	if (!submission->stage)
		return -1;
	plan->stage = submission->stage;
	plan->progress = progress_new(stdout, submission->options->verbose);
	rc = write_script(submission, command, err)
		     ? -1
		     : wait_for_tasks(plan, product->folder.path, &end, err);
	progress_free(plan->progress);
	if (rc)
		tree_remove(submission->stage);
	else
		rc = gather(submission, &end, product, err);
	array_end_release(&end);
	return rc;
}

int run_on_cluster(const struct run_options *options, struct invocation *invocation,
		   const struct strvec *command, struct run_product *product, struct error *err)
{
	struct submission submission = {options, &invocation->session};
	int rc = -1;

	if (make_plan(&submission, err) == 0 && run_claim(options, product, err) == 0 &&
	    check_kept_runs(&submission, &product->results, err) == 0)
		rc = run_tasks(&submission, command, product, err);
	shape_release(&revision_shape, &submission.revision);
	strvec_release(&submission.env);
	free(submission.stage);
	free(submission.history);
	return rc;
}
