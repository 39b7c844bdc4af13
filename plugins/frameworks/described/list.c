#include "frameworks/described/described.h"

#include "base/files.h"
#include "base/text.h"

#include <limits.h>

static bool passes_filters(struct described_options *options, const char *name)
{
	struct match match;

	VEC_EACH (filter, &options->filters)
		if (filter->regex.source &&
		    regex_match(&filter->regex, span_of(name), &match) == filter->excludes)
			return false;
	return true;
}

static int section_of(struct described_suite *suite, const struct line_reader *reader)
{
	char *name = line_section(reader);

	if (!suite->sections.len || strcmp(*VEC_LAST(&suite->sections), name) != 0)
		strvec_push(&suite->sections, name);
	free(name);
	return (int)suite->sections.len - 1;
}

/* With folders, NULL unless exactly one of its module's has it. */
static char *file_of(const struct described_suite *suite, const struct line_reader *reader)
{
	struct span named = reader->match.groups[GROUP_FILE];
	char *name = named.len ? span_dup(named) : NULL, *found = NULL;
	int count = 0;

	if (!name || !suite->folders.len)
		return name;
	VEC_EACH (folder, &suite->folders) {
		char *path = path_join(folder->path, name);

		if (span_equals(reader->match.groups[GROUP_MODULE], folder->module) &&
		    file_exists(path))
			string_replace(&found, count++ ? NULL : xstrdup(path));
		free(path);
	}
	free(name);
	return found;
}

static void add_listed(struct described_suite *suite, const struct line_reader *reader,
		       bool disabled, struct listing *listing)
{
	const struct line_rule *rule = reader->rule;
	enum process_model model = suite->description->tests_run;

	listing_add(listing,
		    (struct listed_test){
			    .name = line_full_name(reader, rule->shown ? rule->shown : rule->name),
			    .file = xstrdup(VEC_LAST(&suite->tests)->file),
			    .line = line_number(reader, GROUP_LINE),
			    .skipped = xstrdup(disabled ? "disabled" : NULL),
			    /* Such a runner uses the cores itself, by rules that only it knows. */
			    .slots = model == TESTS_IN_CHILDREN ? INT_MAX : 0,
			    .follows = listing->tests.len &&
				       (model != TESTS_IN_TURN || suite->options.narrowed ||
					suite->options.wants_files),
			    .is_opaque = model == TESTS_IN_CHILDREN,
		    });
}

static void add_test(struct described_suite *suite, const struct line_reader *reader,
		     struct listing *listing)
{
	const struct line_rule *rule = reader->rule;
	char *key = line_full_name(reader, rule->name);
	int position = strmap_get(&suite->by_key, key);
	/* A filter may turn it on. */
	bool disabled = rule->means == LINE_DISABLED && !suite->options.narrowed;

	if (!*key || !passes_filters(&suite->options, key)) {
		free(key);
		return;
	}
	if (position < 0) {
		position = (int)suite->tests.len;
		VEC_PUSH(&suite->tests,
			 (struct described_test){
				 xstrdup(key),
				 .select = rule->select.len ? &rule->select
							    : &suite->description->select,
				 .file = file_of(suite, reader),
				 .section = section_of(suite, reader),
				 .expected_failures = line_number(reader, GROUP_EXPECTED),
				 .disabled = disabled});
		strmap_set(&suite->by_key, VEC_LAST(&suite->tests)->key, position);
		suite->enabled += !disabled;
		add_listed(suite, reader, disabled, listing);
	}
	strvec_push_owned(&suite->tests.items[position].ids,
			  rule->id ? line_fill(reader, rule->id) : xstrdup(key));
	free(key);
}

static void read_list(struct described_suite *suite, struct span text, struct listing *listing)
{
	const struct line_rules *rules = &suite->description->list.lines;
	struct line_reader reader = {suite->description};
	struct span rest = text, line, module = span_of("");

	while (span_split(&rest, '\n', &line)) {
		if (!line_match(&reader, rules, 1U << LINE_RESTART | 1U << LINE_FOLDER, line))
			continue;
		if (reader.rule->means == LINE_RESTART)
			text = rest;
		else if (reader.match.groups[GROUP_FILE].len)
			VEC_PUSH(&suite->folders,
				 (struct described_folder){span_dup(module),
							   line_fill(&reader, "{file}")});
		else
			module = reader.match.groups[GROUP_MODULE];
	}
	while (span_split(&text, '\n', &line)) {
		if (!line_match(&reader, rules, UINT_MAX, line))
			continue;
		if (reader.rule->means == LINE_TEST || reader.rule->means == LINE_DISABLED)
			add_test(suite, &reader, listing);
		else
			line_move(&reader);
	}
	strvec_release(&reader.path);
}

int described_list(struct described_suite *suite, struct listing *listing, struct buf *output,
		   struct error *err)
{
	const struct described_list *list = &suite->description->list;
	struct wording wording = {1U << FLAG_RESULT_FILE | 1U << FLAG_NARROWS};
	struct strvec values = {0};
	struct buf clean = {0};
	struct command command;
	int wait_status, rc;

	strvec_push_array(&values, suite->options.values.items);
	env_set(&values, "scratch", suite->setup->scratch);
	command_copy(&command, suite->setup->command);
	wording_add(&wording, &list->words, &values);
	wording_apply(&wording, suite, &command);
	rc = listing_run_within(suite->setup, &command, (struct command_options){list->timeout},
				output, &wait_status, err);
	if (rc == 0 && wait_status != 0)
		rc = listing_failed(&command, wait_status, err);
	if (rc == 0) {
		text_clean(&clean, buf_span(output));
		read_list(suite, buf_span(&clean), listing);
	}
	command_release(&command);
	strvec_release(&values);
	buf_release(&clean);
	return rc;
}
