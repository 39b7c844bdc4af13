#include "session/fingerprint.h"

#include "base/secrets.h"
#include "model/shown.h"
#include "session/later_files.h"

#include <inttypes.h>

/* Only 16 bits, so that a password inside a value cannot be guessed from them. */
static void add_variables(const struct session *session, const struct strvec *env, const char *salt,
			  struct strvec *out)
{
	VEC_EACH (entry, env) {
		char *name = xstrndup(*entry, strcspn(*entry, "=")), *shown = shown_name(name);
		uint64_t hash = hash_bytes(hash_bytes(HASH_START, span_of(salt)), span_of(*entry));

		if (!secret_name(name) && !stacks_is_incidental(session->stacks, name))
			strvec_pushf(out, "%s=%04x", shown,
				     (unsigned)((hash ^ hash >> 32) & 0xffff));
		free(shown);
		free(name);
	}
}

static void describe(const struct session *session, const char *id, char **edits,
		     struct strvec *variables)
{
	*edits = xasprintf("%" PRIx64, repository_edits(session->repository));
	add_variables(session, &session->env, id, variables);
	VEC_EACH (suite, &session->suites)
		add_variables(session, &(*suite)->config->env, id, variables);
}

void fingerprint_take(const struct session *session, struct run_facts *facts)
{
	describe(session, facts->id, &facts->edits, &facts->variables);
}

static const char *first_missing(const struct strvec *wanted, const struct strvec *from)
{
	VEC_EACH (entry, wanted)
		if (!strvec_contains(from, *entry))
			return *entry;
	return NULL;
}

static char *compare_facts(const struct session *session, const struct run_facts *facts)
{
	struct strvec variables = {0};
	char *edits, *change = NULL;
	const char *variable;

	describe(session, facts->id, &edits, &variables);
	variable = first_missing(&variables, &facts->variables);
	if (!variable)
		variable = first_missing(&facts->variables, &variables);
	if (!string_equals(edits, facts->edits))
		change = xstrdup("the content of the checkout");
	else if (variable)
		change = xasprintf("the variable %.*s", (int)strcspn(variable, "="), variable);
	strvec_release(&variables);
	free(edits);
	return change;
}

char *fingerprint_change(const struct session *session, const struct run *run)
{
	/* A journal of the first format has no fingerprint. */
	char *change = run->facts.edits ? compare_facts(session, &run->facts) : NULL;

	return change ? change : later_file_find(session, run);
}

int fingerprint_check(const struct session *session, const struct run *run, struct error *err)
{
	char *change = fingerprint_change(session, run);

	if (!change)
		return 0;
	error_format(err, ERR_USAGE, "cannot resume: %s has changed since the run in %s", change,
		     session->folder);
	free(change);
	return -1;
}
