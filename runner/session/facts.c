#include "session/facts.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/secrets.h"
#include "model/shown.h"
#include "session/fingerprint.h"

#include <inttypes.h>
#include <time.h>

static void push_redacted(struct strvec *list, const char *text)
{
	struct buf copy = {0};

	buf_puts(&copy, text);
	secrets_redact(&copy);
	strvec_push_owned(list, buf_detach(&copy));
}

static bool is_configured(const struct strvec *configured, const char *entry)
{
	return env_get(configured, entry) != NULL;
}

/* A job may keep a secret under any name, and a stack's wildcard may happen to cover that. */
static bool is_stack_setting(const struct session *session, const char *entry)
{
	const char *value = strchr(entry, '=');

	return value && stacks_know_variable(session->stacks, entry) &&
	       (!secret_length(value + 1, session->revision.root) ||
		(stacks_name_variable(session->stacks, entry) && !secret_word_in(value + 1)));
}

static struct suite describe_suite(const struct session *session, const struct suite_spec *suite)
{
	const char *below = path_below(suite->command.cwd, session->revision.root);
	struct suite described = {
		.name = shown_name(suite->config->name),
		.framework = xstrdup(suite->framework->name),
		.directory = xstrdup(below ? below : suite->command.cwd),
		.timeout = suite->timeout,
		.started_by =
			suite->started_by ? shown_name(suite->started_by->config->name) : NULL,
		.selectors = stacks_hash_selectors(session->stacks, &suite->command.env),
		.reruns_whole = suite->opaque && !suite->config->rerun,
		.shares_process =
			session->options->share_process || session->options->config->share_process};

	VEC_EACH (word, &suite->command.argv)
		push_redacted(&described.command, *word);
	VEC_EACH (entry, &suite->command.env)
		if (!secret_name(*entry) &&
		    (is_configured(&suite->config->env, *entry) ||
		     is_configured(&session->options->config->env, *entry) ||
		     is_stack_setting(session, *entry)))
			push_redacted(&described.env, *entry);
	return described;
}

/* A suite's own setting of a seed wins. */
static void apply_seeds(struct session *session)
{
	VEC_EACH (suite, &session->suites)
		VEC_EACH (seed, &session->run->facts.seeds)
			if (!is_configured(&(*suite)->config->env, *seed))
				env_apply(&(*suite)->command.env, &(struct strvec){seed, 1, 0});
}

static const char *variant_of(const struct session_options *options)
{
	return options->variant ? options->variant : options->config->variant;
}

static void describe_run(const struct session *session, struct run_facts *facts)
{
	const struct session_options *options = session->options;

	*facts = (struct run_facts){
		.id = xasprintf("%016" PRIx64, random_bits()),
		.version = xstrdup(CULPRIT_VERSION),
		.started_at = time(NULL),
		.variant = xstrdup(variant_of(options)),
		.leg = xstrdup(options->ci->leg),
		.max_lost = xstrdup(options->max_lost),
		.job = xstrdup(options->job ? options->job : options->ci->job),
		.url = xstrdup(options->ci->run_url),
		.shard = options->shard,
		.shards = options->shards,
		.on_trunk = options->record,
		.advisory = options->advisory,
		.handpicked = options->failed_in || (options->filters && options->filters->len),
		.no_reruns = options->no_reruns || options->config->no_reruns || options->repeat,
		.configuration = config_describe(options->config),
	};
	/* Repeats ask for their method themselves, since one run goes without. */
	if (!options->repeat)
		facts->method = options->method;
	shape_copy(&revision_shape, &facts->revision, &session->revision);
	stacks_choose_seeds(session->stacks, &session->env, random_bits(), &facts->seeds);
	if (session->folder && !options->repeat && !options->is_task)
		fingerprint_take(session, facts);
}

void facts_begin(struct session *session, struct results *results)
{
	struct run *run = xcalloc(1, sizeof(*run));

	VEC_PUSH(&results->runs, run);
	session->run = run;
	describe_run(session, &run->facts);
	session->history.lacks_quarantine = !repository_quarantine(
		session->repository, session->options->config, &run->facts.quarantine);
	journal_begin(&session->journal, run);
	if (session->revision.refused_trunk)
		run_add_note(run, NOTE_WARNING,
			     "`%s` was not taken for trunk, as the default branch's " CONFIG_NAME
			     " does not name it in `base` or `other_trunks`",
			     session->revision.refused_trunk);
	VEC_EACH (suite, &session->suites)
		VEC_PUSH(&session->run->suites, describe_suite(session, *suite));
	apply_seeds(session);
	trunk_history_open(&session->history);
}

void facts_place_suite(struct session *session, struct suite_spec *suite, bool has_tests)
{
	struct run *run = session->run;
	char *name;

	if (suite->id != NO_ID)
		return;
	name = shown_name(suite->config->name);
	for (size_t id = 0; id < run->suites.len; id++) {
		if (run->suites.items[id].started_by &&
		    string_equals(run->suites.items[id].name, name)) {
			suite->id = (int)id;
			run->suites.items[id].fate = SUITE_PASSED_ITS_SCRIPT;
		}
	}
	if (suite->id == NO_ID && has_tests)
		suite->id = (int)VEC_PUSH(&run->suites, describe_suite(session, suite));
	free(name);
}

static bool same_suite(const struct session *session, const struct suite_spec *suite,
		       const struct suite *earlier)
{
	struct suite now = describe_suite(session, suite);
	bool same = string_equals(now.name, earlier->name) &&
		    now.command.len == earlier->command.len &&
		    now.shares_process == earlier->shares_process;

	for (size_t i = 0; same && i < now.command.len; i++)
		same = string_equals(now.command.items[i], earlier->command.items[i]);
	shape_release(&suite_shape, &now);
	return same;
}

const char *facts_difference(const struct session *session, const struct run *run)
{
	const struct session_options *options = session->options;

	if (!string_equals(run->facts.revision.commit, session->revision.commit))
		return "commit";
	if (!string_equals(run->facts.variant, variant_of(options)))
		return "variant";
	if (run->facts.edits && !string_equals(run->facts.leg, options->ci->leg))
		return "leg of the matrix";
	if (run->facts.shard != options->shard || run->facts.shards != options->shards)
		return "shard";
	if (run->facts.on_trunk != options->record || run->facts.imported ||
	    run->facts.method.tool != options->method.tool ||
	    (run->facts.method.switches ^ options->method.switches) & SWITCH_NO_CACHE)
		return "kind of run";
	for (size_t i = 0; i < run->suites.len; i++)
		if (!run->suites.items[i].started_by &&
		    (i >= session->suites.len ||
		     !same_suite(session, session->suites.items[i], &run->suites.items[i])))
			return "command";
	return NULL;
}

int facts_resume(struct session *session, struct results *results, struct error *err)
{
	struct run *run = *VEC_LAST(&results->runs);

	if (facts_difference(session, run))
		return error_set(err, ERR_USAGE, "cannot resume: the run in %s is of another %s",
				 session->folder, facts_difference(session, run));
	if (!session->options->is_task && fingerprint_check(session, run, err))
		return -1;
	session->run = run;
	journal_resume(&session->journal, run);
	string_replace(&run->facts.max_lost, xstrdup(session->options->max_lost));
	while (run->suites.len < session->suites.len)
		VEC_PUSH(&session->run->suites,
			 describe_suite(session, session->suites.items[run->suites.len]));
	apply_seeds(session);
	trunk_history_open(&session->history);
	return 0;
}
