#include "config/description.h"

#include "base/embedded.h"
#include "base/files.h"
#include "base/text.h"
#include "config/description_check.h"

static const char *const use_names[] = {"kept",     "dropped",  "refused", "result-file",
					"threads",  "selects",  "shards",  "narrows",
					"includes", "excludes", "stops",   NULL};
static const char *const meaning_names[] = {
	"nothing", "section",     "enter",       "leave",          "test",    "disabled", "folder",
	"restart", "start",       "end",         "check",          "failure", "skip",     "blocked",
	"account", "account-end", "section-end", "section-failed", "died",    NULL};
static const char *const model_names[] = {"in-turn", "on-threads", "in-children", NULL};
static const char *const outcome_names[] = {"passed", "skipped", "failed", "timed-out", NULL};
static const enum ending outcome_endings[] = {ENDING_PASSED, ENDING_SKIPPED, ENDING_FAILED,
					      ENDING_TIMED_OUT};

static int read_choice(const struct reader *reader, const struct key *key, const struct node *node,
		       const char *const *names, int *choice)
{
	struct buf expected = {0};

	*choice = json_is_string(node->json) ? string_index(names, json_string_value(node->json))
					     : -1;
	if (*choice >= 0)
		return 0;
	for (; *names; names++)
		buf_printf(&expected, "%s%s", expected.len ? ", " : "one of ", *names);
	reader_expected(reader, key, node, buf_string(&expected));
	buf_release(&expected);
	return -1;
}

#define CHOICE_VALUE(type)                                                                         \
	static int read_##type(const struct reader *reader, const struct key *key,                 \
			       const struct node *node, void *slot)                                \
	{                                                                                          \
		return read_choice(reader, key, node, type##_names, slot);                         \
	}                                                                                          \
	static const struct value_type type##_value = {read_##type, NULL, NULL}
CHOICE_VALUE(use);
CHOICE_VALUE(meaning);
CHOICE_VALUE(model);

static int read_regex(const struct reader *reader, const struct key *key, const struct node *node,
		      void *slot)
{
	struct regex *regex = slot;
	struct error problem;

	if (text_value.read(reader, key, node, &regex->source))
		return -1;
	/* A shipped description has no folder. Its expressions are compiled when they are used. */
	if (reader->dir && regex_compile(regex, &problem))
		return reader_fail(reader, node, "\"%s\": %s", key->name, problem.message);
	return 0;
}

static void release_regex(const struct key *key, void *slot)
{
	regex_forget(slot);
	free(((struct regex *)slot)->source);
}

static int read_outcomes(const struct reader *reader, const struct key *key,
			 const struct node *node, void *slot)
{
	struct outcome_names *outcomes = slot;
	int choice;

	if (!json_is_object(node->json))
		return reader_expected(reader, key, node,
				       "an object, as in { \"OK\": \"passed\" }");
	VEC_EACH (item, &node->children) {
		if (read_choice(reader, &(struct key){.name = item->key}, item, outcome_names,
				&choice))
			return -1;
		VEC_PUSH(outcomes,
			 (struct outcome_name){xstrdup(item->key), outcome_endings[choice]});
	}
	return 0;
}

static void release_outcomes(const struct key *key, void *slot)
{
	struct outcome_names *outcomes = slot;

	VEC_EACH (outcome, outcomes)
		free(outcome->name);
	VEC_RELEASE(outcomes);
}

static int read_statuses(const struct reader *reader, const struct key *key,
			 const struct node *node, void *slot)
{
	if (!json_is_array(node->json))
		return reader_expected(reader, key, node, "an array of exit statuses");
	VEC_EACH (item, &node->children) {
		json_int_t status = json_integer_value(item->json);

		if (status < 1 || status > UINT8_MAX)
			return reader_expected(reader, key, item, "a whole number from 1 to 255");
		VEC_PUSH((struct intvec *)slot, (int)status);
	}
	return 0;
}

static void release_statuses(const struct key *key, void *slot)
{
	VEC_RELEASE((struct intvec *)slot);
}

static int read_object(const struct reader *reader, const struct key *key, const struct node *node,
		       void *slot)
{
	return table_read(reader, key->items, node, slot);
}

static void release_object(const struct key *key, void *slot)
{
	table_release(key->items, slot);
}

static const struct value_type regex_value = {read_regex, NULL, release_regex};
static const struct value_type outcomes_value = {read_outcomes, NULL, release_outcomes};
static const struct value_type statuses_value = {read_statuses, NULL, release_statuses};
static const struct value_type object_value = {read_object, NULL, release_object};

// clang-format off
#define NOTE {.name = "note", .type = &remark_value}
#define OBJECT_KEY(owner, member, table, required) {#member, &object_value, offsetof(owner, member), required, &(table)}

static const struct key_table flag_keys = KEY_TABLE("a flag", struct flag_rule, NOTE,
	REQUIRED_KEY(struct flag_rule, names, texts),
	KEY(struct flag_rule, value, flag),
	KEY(struct flag_rule, match, regex),
	KEY(struct flag_rule, use, use),
	KEY(struct flag_rule, reason, text),
	KEY(struct flag_rule, variable, text),
	KEY(struct flag_rule, as, text),
	KEY_AS("default", struct flag_rule, fallback, text),
	KEY(struct flag_rule, any_case, flag));

static const struct key_table line_keys = KEY_TABLE("a line", struct line_rule, NOTE,
	REQUIRED_KEY(struct line_rule, match, regex),
	REQUIRED_KEY(struct line_rule, means, meaning),
	KEY(struct line_rule, name, text),
	KEY(struct line_rule, shown, text),
	KEY(struct line_rule, id, text),
	KEY(struct line_rule, outcome, text),
	KEY(struct line_rule, select, texts));

static const struct key_table list_keys = KEY_TABLE("\"list\"", struct described_list, NOTE,
	REQUIRED_KEY(struct described_list, words, texts),
	{"lines", &list_value, offsetof(struct described_list, lines), true, &line_keys},
	KEY(struct described_list, timeout, seconds));

static const struct key_table events_keys = KEY_TABLE("\"events\"", struct described_events, NOTE,
	REQUIRED_KEY(struct described_events, test_ends, text),
	REQUIRED_KEY(struct described_events, test_fails, text));

static const struct key_table run_keys = KEY_TABLE("\"run\"", struct described_run, NOTE,
	KEY(struct described_run, words, texts),
	KEY(struct described_run, first_words, texts),
	KEY(struct described_run, serial_words, texts),
	LIST_KEY(struct described_run, lines, line_keys),
	OBJECT_KEY(struct described_run, events, events_keys, false));

static const struct key_table report_keys = KEY_TABLE("\"report\"", struct described_report, NOTE,
	REQUIRED_KEY(struct described_report, file, text),
	KEY(struct described_report, tests, text),
	REQUIRED_KEY(struct described_report, name, text),
	REQUIRED_KEY(struct described_report, outcome, text),
	KEY(struct described_report, seconds, text),
	KEY(struct described_report, status, text),
	KEY(struct described_report, status_match, regex),
	KEY(struct described_report, output, texts));

static const struct key_table steps_keys = KEY_TABLE("\"steps\"", struct described_steps, NOTE,
	REQUIRED_KEY(struct described_steps, in_file, regex),
	REQUIRED_KEY(struct described_steps, reached, regex),
	KEY(struct described_steps, joins, regex),
	KEY(struct described_steps, started, regex));

static const struct key_table mark_keys = KEY_TABLE("a mark", struct program_mark, NOTE,
	REQUIRED_KEY(struct program_mark, section, text),
	REQUIRED_KEY(struct program_mark, text, text),
	KEY(struct program_mark, cxx, flag));

static const struct key_table refusal_keys = KEY_TABLE("a refusal", struct refusal, NOTE,
	REQUIRED_KEY(struct refusal, when, text),
	REQUIRED_KEY(struct refusal, reason, text));

static const struct key_table copy_keys = KEY_TABLE("a copy", struct file_copy, NOTE,
	REQUIRED_KEY(struct file_copy, from, text),
	REQUIRED_KEY(struct file_copy, to, text));

static const struct key_table summary_keys = KEY_TABLE("\"summary\"", struct described_summary, NOTE,
	REQUIRED_KEY(struct described_summary, passed, text),
	KEY(struct described_summary, failed, text),
	KEY(struct described_summary, on_stderr, flag));

static const struct key_table description_keys = KEY_TABLE("a runner", struct description, NOTE,
	{.name = "$schema", .type = &remark_value},
	{.name = "version", .type = &version_value},
	REQUIRED_KEY(struct description, name, text),
	KEY(struct description, programs, texts),
	KEY(struct description, subcommands, texts),
	LIST_KEY(struct description, marks, mark_keys),
	KEY(struct description, tests_run, model),
	KEY(struct description, env, env),
	KEY(struct description, options_variable, text),
	LIST_KEY(struct description, flags, flag_keys),
	KEY(struct description, operands_select, flag),
	LIST_KEY(struct description, refusals, refusal_keys),
	KEY(struct description, separator, text),
	OBJECT_KEY(struct description, list, list_keys, true),
	OBJECT_KEY(struct description, run, run_keys, true),
	REQUIRED_KEY(struct description, select, texts),
	KEY(struct description, deselect, texts),
	OBJECT_KEY(struct description, report, report_keys, false),
	OBJECT_KEY(struct description, steps, steps_keys, false),
	KEY(struct description, outcomes, outcomes),
	LIST_KEY(struct description, copies, copy_keys),
	KEY(struct description, failure_statuses, statuses),
	OBJECT_KEY(struct description, summary, summary_keys, false));
// clang-format on

static int add_node(struct descriptions *all, const struct reader *reader, const struct node *node)
{
	struct description *added;

	VEC_PUSH(all, (struct description){.json = json_incref(node->json)});
	added = VEC_LAST(all);
	if (table_read(reader, &description_keys, node, added))
		return -1;
	for (const struct description *other = all->items; other < added; other++)
		if (strcmp(other->name, added->name) == 0)
			return reader_fail(reader, node_member(node, "name"),
					   "another runner is named \"%s\"", added->name);
	return description_check(reader, node, added);
}

static int add_text(struct descriptions *all, const struct reader *reader, struct span text)
{
	struct node root;
	int rc = document_parse(&root, text, reader->label, reader->err);

	if (rc == 0)
		rc = add_node(all, reader, &root);
	document_release(&root);
	return rc;
}

static int add_file(struct descriptions *all, const struct reader *reader, const struct node *node)
{
	const char *name = json_string_value(node->json);
	char *path = path_join(reader->dir, name);
	struct buf text = {0};
	struct error problem;
	int rc = file_read(path, DOCUMENT_MOST_BYTES, &text, &problem);

	if (rc == 0)
		rc = add_text(all, &(struct reader){name, reader->dir, reader->err},
			      buf_span(&text));
	else
		reader_fail(reader, node, "%s", problem.message);
	buf_release(&text);
	free(path);
	return rc;
}

static int read_descriptions(const struct reader *reader, const struct key *key,
			     const struct node *node, void *slot)
{
	if (!json_is_array(node->json))
		return reader_expected(reader, key, node, "an array of objects or of paths");
	VEC_EACH (item, &node->children)
		if ((json_is_string(item->json) ? add_file : add_node)(slot, reader, item))
			return -1;
	return 0;
}

static json_t *show_descriptions(const struct key *key, const void *slot)
{
	const struct descriptions *all = slot;
	json_t *shown = all->len ? json_array() : NULL;

	VEC_EACH (description, all)
		json_array_append(shown, description->json);
	return shown;
}

static void release_descriptions(const struct key *key, void *slot)
{
	struct descriptions *all = slot;

	VEC_EACH (description, all) {
		table_release(&description_keys, description);
		json_decref(description->json);
		free(description->framework);
	}
	VEC_RELEASE(all);
}

const struct value_type descriptions_value = {read_descriptions, show_descriptions,
					      release_descriptions};

const struct descriptions *descriptions_shipped(void)
{
	static struct descriptions shipped;
	struct error err;

	if (shipped.len)
		return &shipped;
	for (const struct embedded_file *file = embedded_files; file->path; file++)
		if (string_starts(file->path, "configs/runners/") &&
		    add_text(&shipped, &(struct reader){file->path, NULL, &err},
			     embedded_bytes(file))) {
			fprintf(stderr, "culprit: %s\n", err.message);
			abort();
		}
	return &shipped;
}
