/*
 * The jobs of a matrix, and shards, share the CI system's name for them. So the name also holds
 * whatever else could differ between two jobs while staying the same from one push to the next.
 */
#include "forges/publish/name.h"

#include "base/text.h"

static char *job_of(const struct run_facts *facts)
{
	return xstrdup(facts->job);
}

static char *variant_of(const struct run_facts *facts)
{
	return xstrdup(facts->variant);
}

static char *platform_of(const struct run_facts *facts)
{
	return xstrdup(facts->platform.gpu ? facts->platform.key : NULL);
}

static char *shard_of(const struct run_facts *facts)
{
	return facts->shards > 1 && !facts->merged
		       ? xasprintf("shard %d of %d", facts->shard, facts->shards)
		       : NULL;
}

/* NULL unless every run says the same: what differs within a merged folder does not name it. */
static char *common(const struct results *results, char *(*describe)(const struct run_facts *))
{
	char *shared = results->runs.len ? describe(&results->runs.items[0]->facts) : NULL;

	VEC_EACH (run, &results->runs) {
		char *own = describe(&(*run)->facts);

		if (!string_equals(own, shared))
			string_replace(&shared, NULL);
		free(own);
	}
	return shared;
}

/* A fork must not be able to take the name of a job that it did not run. */
static char *choose_job(const struct results *results, const struct post_options *options,
			const struct ci *ci)
{
	char *recorded = options->job || ci->reports_other_run ? NULL : common(results, job_of);

	return recorded ? recorded : xstrdup(options->job ? options->job : ci->job);
}

static void put_suites(const struct results *results, struct buf *out)
{
	struct strvec names = {0};

	VEC_EACH (run, &results->runs)
		VEC_EACH (suite, &(*run)->suites)
			strvec_push(&names, suite->name);
	strvec_sort(&names);
	for (size_t i = 0; i < names.len; i++)
		if (i == 0 || strcmp(names.items[i], names.items[i - 1]) != 0)
			buf_printf(out, "%s%s", i ? ", " : "", names.items[i]);
	if (names.len == 0)
		buf_puts(out, "tests");
	strvec_release(&names);
}

void publish_name(const struct results *results, const struct post_options *options,
		  const struct ci *ci, bool with_platform, struct buf *out)
{
	char *job = choose_job(results, options, ci);
	char *details[] = {xstrdup(options->job ? NULL : ci->matrix), common(results, variant_of),
			   with_platform ? common(results, platform_of) : NULL,
			   common(results, shard_of)};
	struct buf name = {0};
	size_t shown = 0;

	if (job)
		buf_printf(&name, "%s: ", job);
	put_suites(results, &name);
	for (size_t i = 0; i < COUNT_OF(details); i++) {
		if (details[i])
			buf_printf(&name, "%s%s", shown++ ? ", " : " (", details[i]);
		free(details[i]);
	}
	buf_puts(&name, shown ? ")" : "");
	text_clean_name(out, buf_span(&name));
	buf_release(&name);
	free(job);
}
