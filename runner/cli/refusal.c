#include "cli/refusal.h"

#include "base/files.h"
#include "base/secrets.h"
#include "report/report.h"
#include "verdict/judge.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

bool refusal_is_all(const struct results *results)
{
	const struct run *only = results->runs.len == 1 ? results->runs.items[0] : NULL;

	return only && !only->facts.id && !only->suites.len;
}

/* The note lapses if the last run is resumed, and --resume may go by the journal's date. */
static int add_note(const char *folder, struct results *results, const char *text,
		    struct error *err)
{
	char *path = path_join(folder, JOURNAL_NAME);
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

void refusal_leave(const char *folder, const char *command, const struct error *why)
{
	struct folder claimed;
	struct results results = {0};
	struct outcome outcome = {0};
	struct buf text = {0};
	struct error ignored;

	/* A mistyped flag must not cost the results of a long run. */
	if (folder_claim(&claimed, folder, true, &ignored))
		return;
	folder_remove_reports(folder);
	if (!file_exists_in(folder, JOURNAL_NAME) || folder_load(folder, &results, &ignored) == 0) {
		buf_printf(&text, results.runs.len ? "a later %s in this folder" : "the %s",
			   command);
		buf_printf(&text, " could not start: %s", why->message);
		secrets_redact(&text);
		if (add_note(folder, &results, text.data, &ignored) == 0) {
			judge_results(&results, &outcome);
			report_write_files(&(struct report){&results, &outcome, folder}, &ignored);
		}
	}
	buf_release(&text);
	outcome_release(&outcome);
	results_release(&results);
	folder_release(&claimed);
}

static bool is_input(const char *folder, const struct strvec *inputs)
{
	struct strvec ours = {0};
	bool found = false;

	strvec_push(&ours, folder);
	folder_name_results(folder, &ours);
	VEC_EACH (input, inputs)
		VEC_EACH (path, &ours)
			found |= same_file(*input, *path);
	strvec_release(&ours);
	return found;
}

void refusal_void_reports(const char *folder, const struct strvec *inputs, const char *command,
			  const struct error *why)
{
	if (folder_has_reports(folder) && !is_input(folder, inputs))
		refusal_leave(folder, command, why);
}
