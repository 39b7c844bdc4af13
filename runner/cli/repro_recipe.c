#include "cli/repro_recipe.h"

#include "base/files.h"
#include "base/secrets.h"
#include "model/folder.h"
#include "model/settings.h"
#include "model/suggestions.h"
#include "verdict/judge.h"

#include <math.h>

enum {
	MOST_REPEATS = 500
};
/* Enough runs to see an intermittent failure this often. */
#define CONFIDENCE 0.99

static int runs_needed(struct tally here)
{
	double rate = (here.failures + 0.5) / (here.runs + 1);

	if (here.failures == here.runs)
		return 1;
	return (int)fmin(ceil(log(1 - CONFIDENCE) / log(1 - rate)), MOST_REPEATS);
}

/* The results may come from a checkout somewhere else. */
static void push_relocated(struct strvec *list, const char *word, const char *old_root,
			   const char *new_root)
{
	struct span rest = span_of(word);
	struct buf moved = {0};
	const char *found;

	while (old_root && old_root[0] && old_root[1] && (found = span_find(rest, old_root))) {
		struct span after = span_from(rest, (size_t)(found - rest.data) + strlen(old_root));

		buf_append(&moved, rest.data, (size_t)(found - rest.data));
		buf_puts(&moved, !after.len || strchr("/:", after.data[0]) ? new_root : old_root);
		rest = after;
	}
	buf_add(&moved, rest);
	strvec_push_owned(list, buf_detach(&moved));
}

static void restore_command(struct recipe *recipe, const char *root)
{
	char *folder = path_join(root, recipe->directory);

	VEC_EACH (word, &recipe->command) {
		char *restored = secrets_restore_path(folder, *word);

		if (restored)
			string_replace(word, restored);
		else if (strstr(*word, REDACTED))
			console_warn("warning: a secret was removed from %s; if the test needs it, "
				     "give the command after --",
				     *word);
	}
	free(folder);
}

/* 2 for the test of that name, and 1 if it may be, as the two are redacted differently. */
static int likeness_of(const struct test *test, const char *given, const char *shown)
{
	if (strcmp(test->name, given) == 0 || strcmp(test->name, shown) == 0)
		return 2;
	return redaction_fits(test->name, given);
}

static void describe(struct recipe *recipe, const struct run *run, const struct test *test,
		     const char *root)
{
	const struct suite *suite = &run->suites.items[test->suite];
	const char *old_root = run->facts.revision.root;
	struct strvec read = {0};

	*recipe = (struct recipe){.suite = xstrdup(suite->name),
				  .framework = xstrdup(suite->framework),
				  .directory = xstrdup(suite->directory ? suite->directory : ""),
				  .timeout = suite->timeout,
				  .method = run->facts.method,
				  .repeat = 1,
				  .share_process = suite->shares_process,
				  .gpu = xstrdup(run->facts.platform.gpu)};
	VEC_EACH (word, &suite->command)
		push_relocated(&recipe->command, *word, old_root, root);
	strvec_push_array(&recipe->env, run->facts.seeds.items);
	VEC_EACH (entry, &suite->env)
		if (!strstr(*entry, REDACTED))
			push_relocated(&recipe->env, *entry, old_root, root);
	settings_of_failure(test, &read);
	VEC_EACH (entry, &read)
		if (strchr(*entry, '='))
			push_relocated(&recipe->env, *entry, old_root, root);
		else if (!env_get(&recipe->env, *entry) && !getenv(*entry))
			console_warn("warning: the test read %s, whose value was not kept", *entry);
	strvec_release(&read);
	restore_command(recipe, root);
	if (!test->judgement)
		return;
	VEC_EACH (earlier, &test->judgement->after)
		strvec_push(&recipe->after, run->tests.items[*earlier]->name);
	recipe->method.switches |= test->judgement->method.switches;
	recipe->repeat = runs_needed(test->judgement->here);
}

int recipe_from_results(struct recipe *recipe, const char *folder, const char *test_name,
			const struct strvec *suites, const struct revision *here, struct error *err)
{
	const struct test *found = NULL;
	const struct run *home = NULL;
	struct results results = {0};
	struct suggestions near = {test_name};
	struct buf shown = {0};
	int rc = folder_load(folder, &results, err), best = 0;

	buf_puts(&shown, test_name);
	secrets_redact(&shown);
	VEC_EACH (run, &results.runs) {
		judge_run(*run);
		VEC_EACH (test, &(*run)->tests) {
			int likeness = likeness_of(*test, test_name, buf_string(&shown));

			suggestions_weigh(&near, (*test)->name);
			if (!likeness || likeness < best ||
			    (likeness == best && found && found->judgement) ||
			    (suites->len &&
			     !strvec_contains(suites, (*run)->suites.items[(*test)->suite].name)))
				continue;
			best = likeness;
			found = *test;
			home = *run;
		}
	}
	if (rc == 0 && !found) {
		char *hint = suggestions_text(&near, "; culprit list shows the names");

		rc = error_set(err, ERR_USAGE, "the results in %s have no test named %s%s", folder,
			       test_name, hint);
		free(hint);
	}
	if (rc == 0 && !home->suites.items[found->suite].command.len)
		rc = error_set(err, ERR_USAGE,
			       "%s was imported without its command; give one after --", test_name);
	if (rc == 0) {
		describe(recipe, home, found, here->root ? here->root : ".");
		if (home->facts.revision.commit &&
		    !string_equals(home->facts.revision.commit, here->commit))
			console_warn("warning: it was run at commit %.12s, and this is %.12s",
				     home->facts.revision.commit,
				     here->commit ? here->commit : "no checkout");
	}
	results_release(&results);
	buf_release(&shown);
	return rc;
}

void recipe_release(struct recipe *recipe)
{
	strvec_release(&recipe->command);
	strvec_release(&recipe->env);
	strvec_release(&recipe->after);
	free(recipe->suite);
	free(recipe->framework);
	free(recipe->directory);
	free(recipe->gpu);
}
