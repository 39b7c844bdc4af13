#include "session/target.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "frameworks/frameworks.h"
#include "session/servers.h"

#include <math.h>

/* Long enough never to cut a working test short, and shorter than CI systems allow a job. */
#define DEFAULT_TIMEOUT_SECONDS 1800.0

const char *target_root(const struct target *target)
{
	const struct session *session = target->suite->session;

	return target->tree == TREE_TRUNK ? session->worktree.path
					  : session->run->facts.revision.root;
}

static void count_occurrences(struct target *target)
{
	const struct listing *listing = &target->listing;
	struct strmap seen = {0};

	target->occurrences = xcalloc(listing->tests.len, sizeof(int));
	for (size_t i = 0; i < listing->tests.len; i++) {
		target->occurrences[i] = strmap_get(&seen, listing->tests.items[i].name) + 1;
		strmap_set(&seen, listing->tests.items[i].name, target->occurrences[i]);
	}
	strmap_release(&seen);
}

static int open_plugin(struct target *target, struct buf *output, struct error *err)
{
	struct session *session = target->suite->session;
	int rc;

	command_set_deadline(clock_now() + session_seconds_left(session));
	rc = target->suite->framework->open(&target->plugin, &target->setup, &target->listing,
					    output, err);
	command_set_deadline(INFINITY);
	target->opened = rc == 0;
	/* A listing that was cut short may lack tests. */
	if (session_is_stopping(session))
		return error_set(err, ERR_SYSTEM, "was stopped while it listed its tests");
	return rc;
}

static int run_now(void *runner, const struct command *command,
		   const struct command_options *options, struct buf *output,
		   struct command_result *result, struct error *err)
{
	return command_run(command, options, output, result, err);
}

int target_list(struct target *target, const struct command *command, struct buf *output,
		struct error *err)
{
	struct suite_run *suite = target->suite;
	struct session *session = suite->session;

	target->tried = true;
	command_copy(&target->command, command);
	launcher_split(&target->command, &target->launcher);
	target->scratch = scratch_new_path(&session->scratch);
	target->setup = (struct suite_setup){
		.command = &target->command,
		.scratch = target->scratch,
		.agents = session->scratch.agents,
		.root = target_root(target),
		.foreign_root =
			target->tree == TREE_TRUNK ? session->run->facts.revision.root : NULL,
		.junit = &suite->config->junit,
		.rerun = suite->config->rerun,
		.share_process =
			session->options->share_process || session->options->config->share_process,
		.run = run_now,
	};
	if (dir_create(target->scratch, err) || open_plugin(target, output, err) ||
	    (suite->framework->fed && servers_list(target, output, err)))
		return -1;
	if (target->listing.tests.len > MOST_TESTS)
		return error_set(err, ERR_USAGE, "%zu tests are more than the limit of %d",
				 target->listing.tests.len, MOST_TESTS);
	count_occurrences(target);
	return 0;
}

void target_close(struct target *target)
{
	if (target->opened && target->suite->framework->close)
		target->suite->framework->close(target->plugin);
	listing_release(&target->listing);
	command_release(&target->command);
	strvec_release(&target->launcher.words);
	free(target->occurrences);
	free(target->scratch);
	free(target->problem);
}

int target_find(const struct target *target, int listed_in_change)
{
	const struct target *change = &target->suite->sides[TREE_CHANGE];
	size_t count = target->listing.tests.len;

	if (target == change)
		return listed_in_change;
	/* An opaque command's one test is named after the command, which was mapped to trunk. */
	if (suite_is_opaque(target->suite))
		return count ? 0 : -1;
	/* The two listings are much alike, so the search starts at the same place. */
	for (size_t step = 0; step < count; step++) {
		size_t at =
			((size_t)listed_in_change + (step % 2 ? count - step / 2 - 1 : step / 2)) %
			count;

		if (target->occurrences[at] == change->occurrences[listed_in_change] &&
		    string_equals(target->listing.tests.items[at].name,
				  change->listing.tests.items[listed_in_change].name))
			return (int)at;
	}
	return -1;
}

char *target_file_name(const struct target *target, const char *file)
{
	char *joined, *absolute, *name;
	const char *below;

	if (!file || !*file)
		return NULL;
	joined = path_join(target->command.cwd, file);
	absolute = path_absolute(joined);
	below = path_below(absolute, target_root(target));
	name = xstrdup(below && file_exists(absolute) ? below : file);
	free(joined);
	free(absolute);
	return name;
}

static void apply_rule(struct test_rule *folded, const struct test_rule *rule, const char *name)
{
	if (!wildcard_matches(rule->match, name))
		return;
	if (rule->timeout > 0)
		folded->timeout = rule->timeout;
	if (rule->gpus)
		folded->gpus = rule->gpus;
	folded->whole_gpu |= rule->whole_gpu;
	folded->poisons_context |= rule->poisons_context;
}

struct test_rule target_rule(const struct target *target, int listed)
{
	const struct suite_config *config = target->suite->config;
	const char *name = target->listing.tests.items[listed].name;
	struct test_rule folded = {.gpus = config->gpus, .whole_gpu = config->whole_gpu};

	VEC_EACH (rule, &target->suite->session->options->config->tests)
		apply_rule(&folded, rule, name);
	VEC_EACH (rule, &config->tests)
		apply_rule(&folded, rule, name);
	return folded;
}

bool suite_is_opaque(const struct suite_run *suite)
{
	return suite->framework == &command_framework;
}

double suite_timeout(const struct suite_run *suite)
{
	const struct session_options *options = suite->session->options;

	if (options->timeout > 0)
		return options->timeout;
	if (suite->config->timeout > 0)
		return suite->config->timeout;
	if (options->config->timeout > 0)
		return options->config->timeout;
	return suite_is_opaque(suite) ? 0 : DEFAULT_TIMEOUT_SECONDS;
}

double target_timeout(const struct target *target, int listed)
{
	double by_rule = target_rule(target, listed).timeout;
	double own = target->listing.tests.items[listed].timeout;

	if (by_rule > 0)
		return by_rule;
	return own != 0 ? MAX(own, 0) : suite_timeout(target->suite);
}
