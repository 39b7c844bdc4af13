/* What a run that cannot start leaves in the results folder, which must not stay green. */
#include "cli/run.h"

#include "base/files.h"
#include "base/secrets.h"
#include "verdict/judge.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

bool run_never_started(const struct results *results)
{
	const struct run *only = results->runs.len == 1 ? results->runs.items[0] : NULL;

	return only && !only->facts.id && !only->suites.len;
}

/* The note lapses if the last run is resumed, and --resume may go by the journal's date. */
static int add_note(struct run_product *product, const char *text, struct error *err)
{
	char *path = path_join(product->folder.path, JOURNAL_NAME);
	struct results *results = &product->results;
	struct journal journal;
	struct stat before;
	bool existed = stat(path, &before) == 0;
	int rc = journal_open(&journal, path, err);

	if (rc == 0 && !results->runs.len) {
		struct run *run = xcalloc(1, sizeof(*run));

		run->facts = (struct run_facts){.version = xstrdup(CULPRIT_VERSION),
						.started_at = time(NULL)};
		VEC_PUSH(&results->runs, run);
		journal_begin(&journal, run);
		journal_end(&journal, (struct run_end){0});
	}
	if (rc == 0) {
		journal_follow(&journal, *VEC_LAST(&results->runs));
		run_add_passing_note(journal.run, "%s", text);
		rc = journal_close(&journal, err);
	}
	if (existed)
		utimensat(AT_FDCWD, path, (struct timespec[]){before.st_atim, before.st_mtim}, 0);
	free(path);
	return rc;
}

void run_leave_refusal(const struct run_options *options, bool well_formed, const struct error *why)
{
	struct run_options keeping = *options;
	/* A later command may add to the folder. A slip at a terminal does not deserve one. */
	bool create = well_formed || options->append || env_lookup("CI");
	struct run_product product = {0};
	struct outcome outcome = {0};
	struct buf text = {0};
	struct error ignored;

	if (options->task || (!create && !dir_exists(run_folder(options))))
		return;
	/* A mistyped flag must not cost the results of a long run. */
	keeping.append = true;
	keeping.resume = false;
	if (run_claim(&keeping, &product, &ignored) == 0) {
		buf_printf(&text, "%s could not start: %s",
			   product.results.runs.len ? "a later run in this folder" : "the run",
			   why->message);
		secrets_redact(&text);
		if (add_note(&product, text.data, &ignored) == 0) {
			judge_results(&product.results, &outcome);
			report_write_files(
				&(struct report){&product.results, &outcome, product.folder.path},
				&ignored);
		}
	}
	buf_release(&text);
	outcome_release(&outcome);
	run_product_release(&product);
}
