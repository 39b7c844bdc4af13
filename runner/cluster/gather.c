#include "cluster/gather.h"

#include "base/files.h"
#include "base/text.h"
#include "history/history.h"
#include "report/merge.h"
#include "verdict/judge.h"

#include <time.h>

/* Says which job and commit the bad news is about, so that it can be reported and posted. */
static void add_stand_in(const struct gathering *gathering, struct journal *journal,
			 struct results *results)
{
	const struct session_options *options = gathering->options;
	struct run *run = xcalloc(1, sizeof(*run));

	run->facts = (struct run_facts){
		.version = xstrdup(CULPRIT_VERSION),
		.started_at = time(NULL),
		.variant = xstrdup(options->variant ? options->variant : options->config->variant),
		.job = xstrdup(options->job ? options->job : options->ci->job),
		.url = xstrdup(options->ci->run_url),
		.on_trunk = options->record,
	};
	shape_copy(&revision_shape, &run->facts.revision, gathering->revision);
	VEC_PUSH(&results->runs, run);
	journal_begin(journal, run);
	VEC_EACH (suite, &options->suites) {
		struct buf name = {0};

		text_clean_name(&name, span_of((*suite)->name));
		VEC_PUSH(&run->suites, (struct suite){.name = buf_detach(&name)});
	}
	journal_end(journal, (struct run_end){0});
}

static bool ran_its_course(const struct run *run)
{
	VEC_EACH (note, &run->notes)
		if (note->passing)
			return false;
	return run->ended && run->facts.shards;
}

static void record(const struct gathering *gathering, struct results *results)
{
	struct history *history = NULL;
	struct error err;
	int rc = history_open(&history, gathering->history, true, &err);

	for (size_t i = gathering->kept; rc == 0 && i < results->runs.len; i++) {
		if (ran_its_course(results->runs.items[i])) {
			judge_run(results->runs.items[i]);
			rc = history_record(history, results->runs.items[i], &err);
		}
	}
	if (rc)
		run_add_note(*VEC_LAST(&results->runs), NOTE_DISTRUST,
			     "the run was not recorded: %s", err.message);
	history_close(history);
}

/* Each platform is judged as a whole of its own, so their shards will be called missing. */
static void explain_mixed_nodes(const struct results *results, size_t first)
{
	const char *usual = NULL;

	for (size_t i = first; i < results->runs.len; i++) {
		const char *key = results->runs.items[i]->facts.platform.key;

		if (usual && key && !string_equals(usual, key))
			run_add_note(*VEC_LAST(&results->runs), NOTE_WARNING,
				     "the shards ran on both %s and %s; keep them to one kind of "
				     "node, as with --sbatch=--constraint=FEATURE",
				     usual, key);
		usual = usual ? usual : key;
	}
}

int gather_shards(const struct gathering *gathering, const struct array_end *end,
		  struct folder *folder, struct results *results, struct error *err)
{
	char *path = path_join(gathering->out, JOURNAL_NAME);
	struct strvec inputs = {0};
	struct journal journal;
	int rc;

	if (gathering->kept)
		strvec_push(&inputs, gathering->out);
	strvec_push_array(&inputs, end->folders.items);
	rc = merge_results(gathering->out, MERGE_RUN, &inputs, folder, results, err) ||
	     journal_open(&journal, path, err);
	strvec_release(&inputs);
	free(path);
	if (rc)
		return -1;
	if (!end->folders.len)
		add_stand_in(gathering, &journal, results);
	journal_follow(&journal, *VEC_LAST(&results->runs));
	VEC_EACH (doubt, &end->doubts)
		run_add_note(journal.run, NOTE_DISTRUST, "%s", *doubt);
	explain_mixed_nodes(results, gathering->kept);
	if (gathering->options->record && end->folders.len)
		record(gathering, results);
	return journal_close(&journal, err);
}
