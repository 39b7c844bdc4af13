/* From the options of `culprit run` to a session on this machine. */
#include "cli/run.h"

#include "base/files.h"
#include "cli/refusal.h"
#include "model/folder_names.h"

const char *run_folder(const struct run_options *options)
{
	return options->out ? options->out : USUAL_RESULTS_FOLDER;
}

static int describe_session(const struct run_options *options, struct invocation *invocation,
			    struct error *err)
{
	struct session_options *session = &invocation->session;
	int most;

	if (options->resume && (options->append || options->last_failed))
		return error_set(err, ERR_USAGE, "--resume cannot be combined with --%s",
				 options->append ? "append" : "last-failed");
	if (options->max_lost && (!string_to_int(options->max_lost, &most) || most < 0))
		return error_set(err, ERR_USAGE, "--max-lost is '%s', expected a whole number",
				 options->max_lost);
	if (options->destination.pr)
		invocation->ci.pr = options->destination.pr;
	session->budget = options->budget;
	session->deadline = options->deadline;
	session->base = options->base;
	session->head = options->destination.commit;
	session->job = options->destination.job;
	session->build = options->build;
	session->variant = options->variant;
	session->max_lost = options->max_lost;
	session->is_task = options->task;
	session->record = options->record;
	session->advisory = options->advisory;
	session->no_reruns = options->no_reruns;
	session->no_trunk = options->no_trunk;
	session->share_process = options->share_process;
	session->fail_fast = options->fail_fast;
	if (options->core_dumps || invocation->config.core_dumps)
		session->method.switches |= SWITCH_CORE_DUMP;
	if (options->cold_cache)
		session->method.switches |= SWITCH_NO_CACHE;
	method_add_tool(&session->method, options->sanitize);
	if (parse_jobs(options->jobs, &session->jobs, err) ||
	    invocation_filter(invocation, &options->filters, err))
		return -1;
	return publish_check_options(&options->destination, err);
}

int run_open(const struct run_options *options, const struct operands *operands,
	     struct invocation *invocation, struct error *err)
{
	const char *for_cluster = options->cluster.shards       ? "shards"
				  : options->cluster.gpus       ? "gpus"
				  : options->cluster.sbatch.len ? "sbatch"
								: NULL;

	if (options->destination.job && !options->jobs &&
	    parse_jobs(options->destination.job, &(int){0}, NULL) == 0)
		console_warn("--job names this job's comment; for %s workers, use --jobs",
			     options->destination.job);
	if (for_cluster && !options->cluster.on)
		return error_set(err, ERR_USAGE, "--%s needs --on slurm%s", for_cluster,
				 options->cluster.shards ? "; --shard I/N runs one part here" : "");
	if (invocation_open(invocation, &options->suites, &operands->command, err))
		return -1;
	return describe_session(options, invocation, err);
}

/* Always an error. Results without a failure stand only for what they were made from. */
static int refuse_redo(const char *folder, const struct session_options *options,
		       const struct results *results, bool *still_stands, struct error *err)
{
	struct session *session;
	char *change;

	if (session_new(&session, options, err))
		return -1;
	change = results->runs.len && !refusal_is_all(results)
			 ? session_change_since(session, folder, *VEC_LAST(&results->runs))
			 : NULL;
	*still_stands = !change;
	if (change)
		error_format(err, ERR_USAGE,
			     "no test failed in %s, but %s has changed since, so its report is no "
			     "longer trusted; run without --last-failed",
			     folder, change);
	else
		error_format(err, ERR_USAGE, "no test failed in %s", folder);
	free(change);
	session_free(session);
	return -1;
}

static int load_last_failures(const char *folder, const struct session_options *options,
			      struct results *results, bool *still_stands, struct error *err)
{
	struct outcome outcome = {0};
	bool none;

	if (folder_load(folder, results, err))
		return -1;
	judge_results(results, &outcome);
	none = !outcome.failed;
	outcome_release(&outcome);
	return none ? refuse_redo(folder, options, results, still_stands, err) : 0;
}

int run_claim(const struct run_options *options, struct run_product *product, struct error *err)
{
	bool keep = options->append || options->resume;
	/* Only the listing will show whether a pattern is mistyped. */
	bool spare = !keep && (options->filters.filters.len || options->filters.excludes.len);
	char *journal = path_join(run_folder(options), JOURNAL_NAME);
	int rc = folder_claim(&product->folder, run_folder(options), keep || spare, err);

	if (rc == 0 && spare)
		folder_set_aside(&product->folder);
	/* Were this run killed, they would speak for it. */
	if (rc == 0 && keep)
		folder_remove_reports(product->folder.path);
	if (rc == 0 && keep && file_exists(journal))
		rc = folder_load(product->folder.path, &product->results, err);
	if (rc == 0 && options->resume && refusal_is_all(&product->results)) {
		run_product_release(product);
		rc = folder_claim(&product->folder, run_folder(options), false, err);
	}
	free(journal);
	return rc;
}

void run_product_release(struct run_product *product)
{
	folder_release(&product->folder);
	results_release(&product->results);
}

static int run_session(const struct run_options *options, struct invocation *invocation,
		       struct run_product *product, struct error *err)
{
	struct results *results = &product->results;
	struct session *session;
	int rc;

	if (session_new(&session, &invocation->session, err))
		return -1;
	rc = run_claim(options, product, err);
	if (rc == 0) {
		struct progress *progress =
			options->task ? NULL : progress_new(stdout, options->verbose);
		/* A runner killed before its first record leaves nothing to resume. */
		bool resume = options->resume && results->runs.len;
		int64_t size = folder_journal_size(product->folder.path);

		invocation->session.progress = progress;
		rc = session_run(session, product->folder.path, results, resume, err);
		progress_free(progress);
		product->reportable =
			(rc == 0 || folder_journal_size(product->folder.path) != size) &&
			results->runs.len && (*VEC_LAST(&results->runs))->ended;
	}
	session_free(session);
	return rc;
}

int run_here(const struct run_options *options, struct invocation *invocation,
	     struct run_product *product, struct error *err)
{
	struct results earlier = {0};
	int rc = options->last_failed
			 ? load_last_failures(run_folder(options), &invocation->session, &earlier,
					      &product->still_stands, err)
			 : 0;

	invocation->session.failed_in = options->last_failed ? &earlier : NULL;
	if (rc == 0)
		rc = run_session(options, invocation, product, err);
	invocation->session.failed_in = NULL;
	results_release(&earlier);
	return rc;
}
