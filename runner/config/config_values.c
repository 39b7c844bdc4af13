#include "config/config_values.h"

#include "base/files.h"
#include "base/secrets.h"
#include "base/text.h"
#include "config/config.h"

#include <math.h>
#include <time.h>

enum {
	MOST_COUNT = 1000000,
	MOST_SECONDS = 100000000
};

/* Values from the command line may hold secrets and bytes that JSON cannot. */
static json_t *shown_string(struct span text)
{
	struct buf clean = {0};
	json_t *shown;

	text_clean(&clean, text);
	secrets_redact(&clean);
	shown = json_string(buf_string(&clean));
	buf_release(&clean);
	return shown;
}

static bool is_text(const struct node *node)
{
	return span_trim(span_of(json_string_value(node->json))).len > 0;
}

static int read_remark(const struct reader *reader, const struct key *key, const struct node *node,
		       void *slot)
{
	return is_text(node) ? 0 : reader_expected(reader, key, node, "a string that is not empty");
}

static int read_text(const struct reader *reader, const struct key *key, const struct node *node,
		     void *slot)
{
	if (read_remark(reader, key, node, slot))
		return -1;
	string_replace(slot, xstrdup(json_string_value(node->json)));
	return 0;
}

static json_t *show_text(const struct key *key, const void *slot)
{
	const char *text = *(char *const *)slot;

	return text ? shown_string(span_of(text)) : NULL;
}

static void release_text(const struct key *key, void *slot)
{
	string_replace(slot, NULL);
}

static int read_located(const struct reader *reader, const struct key *key, const struct node *node,
			void *slot)
{
	struct located_text *located = slot;

	string_replace(&located->place, xasprintf("%s:%d", reader->label, node->line));
	return read_text(reader, key, node, &located->text);
}

static void release_located(const struct key *key, void *slot)
{
	struct located_text *located = slot;

	string_replace(&located->text, NULL);
	string_replace(&located->place, NULL);
}

static int read_path(const struct reader *reader, const struct key *key, const struct node *node,
		     void *slot)
{
	const char *text = json_string_value(node->json), *home = env_lookup("HOME");
	char *joined;

	if (read_remark(reader, key, node, slot))
		return -1;
	joined = home && string_starts(text, "~/") ? path_join(home, text + 2)
						   : path_join(reader->dir, text);
	string_replace(slot, path_absolute(joined));
	free(joined);
	return 0;
}

/* Formatting the parsed day again exposes both a loose spelling and 30 February. */
static bool is_date(const char *text)
{
	struct tm day = {0};
	char again[32];

	if (!text || !strptime(text, "%Y-%m-%d", &day) || timegm(&day) < 0)
		return false;
	strftime(again, sizeof(again), "%Y-%m-%d", &day);
	return strcmp(again, text) == 0;
}

static int read_date(const struct reader *reader, const struct key *key, const struct node *node,
		     void *slot)
{
	if (!is_date(json_string_value(node->json)))
		return reader_expected(reader, key, node, "a day written as \"YYYY-MM-DD\"");
	return read_text(reader, key, node, slot);
}

static int read_texts(const struct reader *reader, const struct key *key, const struct node *node,
		      void *slot)
{
	if (is_text(node)) {
		strvec_push(slot, json_string_value(node->json));
		return 0;
	}
	if (json_array_size(node->json) == 0 || !is_text(&node->children.items[0]))
		return reader_expected(reader, key, node, "a string or an array of strings");
	VEC_EACH (item, &node->children) {
		if (!json_is_string(item->json))
			return reader_expected(reader, key, item, "a string");
		strvec_push(slot, json_string_value(item->json));
	}
	return 0;
}

static json_t *show_texts(const struct key *key, const void *slot)
{
	const struct strvec *texts = slot;
	json_t *shown = texts->len ? json_array() : NULL;

	VEC_EACH (text, texts)
		json_array_append_new(shown, shown_string(span_of(*text)));
	return shown;
}

static void release_texts(const struct key *key, void *slot)
{
	strvec_release(slot);
}

enum splitting {
	SPLIT_DONE,
	SPLIT_NEEDS_SHELL,
	SPLIT_OPEN_QUOTE
};

/* Moves one word from *cursor into `word`, as far as quoting alone explains it. */
static enum splitting take_word(const char **cursor, struct buf *word)
{
	const char *at = *cursor;
	char quote = 0;

	if (*at == '#' || *at == '~')
		return SPLIT_NEEDS_SHELL;
	for (; *at && (quote || (*at != ' ' && *at != '\t')); at++) {
		if (quote ? *at == quote : *at == '\'' || *at == '"')
			quote = (char)(quote ? 0 : *at);
		else if (quote != '\'' && strchr(quote ? "$`\\" : "$`\\|&;<>()*?[\n", *at))
			return SPLIT_NEEDS_SHELL;
		else
			buf_putc(word, *at);
	}
	*cursor = at;
	return quote ? SPLIT_OPEN_QUOTE : SPLIT_DONE;
}

static enum splitting split_command(const char *text, struct strvec *words)
{
	enum splitting result = SPLIT_DONE;

	while (result == SPLIT_DONE && *(text += strspn(text, " \t"))) {
		struct buf word = {0};

		result = take_word(&text, &word);
		if (words->len == 0 && strchr(buf_string(&word), '='))
			result = SPLIT_NEEDS_SHELL;
		strvec_push_owned(words, buf_detach(&word));
	}
	return result;
}

/* A shell would hide the framework from us, so one is used only where the text needs it. */
static int read_command(const struct reader *reader, const struct key *key, const struct node *node,
			void *slot)
{
	const char *text = json_string_value(node->json);
	enum splitting result;

	if (!is_text(node))
		return read_texts(reader, key, node, slot);
	result = split_command(text, slot);
	if (result == SPLIT_OPEN_QUOTE)
		return reader_fail(reader, node, "\"%s\" has a quote that is never closed",
				   key->name);
	if (result == SPLIT_NEEDS_SHELL) {
		strvec_release(slot);
		strvec_push_each(slot, "sh", "-c", text);
	}
	return 0;
}

static bool is_whole(const json_t *json)
{
	double number = json_number_value(json);

	return json_is_number(json) && number == floor(number) && fabs(number) < 1e15;
}

static int read_env(const struct reader *reader, const struct key *key, const struct node *node,
		    void *slot)
{
	if (!json_is_object(node->json))
		return reader_expected(reader, key, node,
				       "an object, as in { \"NAME\": \"value\" }");
	VEC_EACH (variable, &node->children) {
		const char *name = variable->key;

		if (!*name || strpbrk(name, "= \t\n"))
			return reader_fail(reader, variable, "\"%s\" cannot name a variable", name);
		if (json_is_null(variable->json))
			strvec_push(slot, name);
		else if (json_is_string(variable->json))
			strvec_pushf(slot, "%s=%s", name, json_string_value(variable->json));
		else if (is_whole(variable->json))
			strvec_pushf(slot, "%s=%.0f", name, json_number_value(variable->json));
		else
			return reader_expected(reader, &(struct key){.name = name}, variable,
					       "a string, a whole number, or null to unset it");
	}
	return 0;
}

static json_t *show_env(const struct key *key, const void *slot)
{
	const struct strvec *env = slot;
	json_t *shown = env->len ? json_object() : NULL;

	VEC_EACH (entry, env) {
		const char *equals = strchrnul(*entry, '=');
		char *name = xstrndup(*entry, (size_t)(equals - *entry));

		json_object_set_new(
			shown, name,
			*equals ? shown_string(span_of(secret_name(name) ? "***" : equals + 1))
				: json_null());
		free(name);
	}
	return shown;
}

static int read_seconds(const struct reader *reader, const struct key *key, const struct node *node,
			void *slot)
{
	double seconds = json_number_value(node->json);

	if (seconds <= 0 || seconds > MOST_SECONDS)
		return reader_expected(reader, key, node,
				       "a number of seconds above 0 and up to 100000000");
	*(double *)slot = seconds;
	return 0;
}

static json_t *show_seconds(const struct key *key, const void *slot)
{
	double seconds = *(const double *)slot;

	return seconds > 0 ? json_real(seconds) : NULL;
}

static bool take_count(const json_t *json, int *count)
{
	double number = json_number_value(json);

	if (!is_whole(json) || number < 1 || number > MOST_COUNT)
		return false;
	*count = (int)number;
	return true;
}

static int read_count(const struct reader *reader, const struct key *key, const struct node *node,
		      void *slot)
{
	if (!take_count(node->json, slot))
		return reader_expected(reader, key, node, "a whole number from 1 to 1000000");
	return 0;
}

static json_t *show_count(const struct key *key, const void *slot)
{
	int count = *(const int *)slot;

	return count > 0 ? json_integer(count) : NULL;
}

static int read_jobs(const struct reader *reader, const struct key *key, const struct node *node,
		     void *slot)
{
	if (string_equals(json_string_value(node->json), "auto"))
		*(int *)slot = JOBS_AUTO;
	else if (!take_count(node->json, slot))
		return reader_expected(reader, key, node,
				       "\"auto\" or a whole number from 1 to 1000000");
	return 0;
}

static json_t *show_jobs(const struct key *key, const void *slot)
{
	return *(const int *)slot == JOBS_AUTO ? json_string("auto") : show_count(key, slot);
}

static int read_flag(const struct reader *reader, const struct key *key, const struct node *node,
		     void *slot)
{
	if (!json_is_boolean(node->json))
		return reader_expected(reader, key, node, "true or false");
	*(bool *)slot = json_is_true(node->json) != (key->type == &negated_value);
	return 0;
}

static json_t *show_flag(const struct key *key, const void *slot)
{
	return *(const bool *)slot ? json_boolean(key->type != &negated_value) : NULL;
}

static int read_objects(const struct reader *reader, const struct key *key, const struct node *node,
			void *slot)
{
	if (!json_is_array(node->json))
		return reader_expected(reader, key, node, "an array of objects");
	VEC_EACH (item, &node->children)
		if (!json_is_object(item->json))
			return reader_expected(reader, key, item, "an object");
	*(json_t **)slot = json_incref(node->json);
	return 0;
}

static json_t *show_objects(const struct key *key, const void *slot)
{
	return json_incref(*(json_t *const *)slot);
}

static void release_objects(const struct key *key, void *slot)
{
	json_decref(*(json_t **)slot);
}

static int read_version(const struct reader *reader, const struct key *key, const struct node *node,
			void *slot)
{
	if (json_number_value(node->json) != CONFIG_VERSION)
		return reader_expected(reader, key, node, "1; a later one needs a newer culprit");
	return 0;
}

static json_t *show_version(const struct key *key, const void *slot)
{
	return json_integer(CONFIG_VERSION);
}

const struct value_type text_value = {read_text, show_text, release_text};
const struct value_type located_value = {read_located, show_text, release_located};
const struct value_type path_value = {read_path, show_text, release_text};
const struct value_type date_value = {read_date, show_text, release_text};
const struct value_type texts_value = {read_texts, show_texts, release_texts};
const struct value_type command_value = {read_command, show_texts, release_texts};
const struct value_type env_value = {read_env, show_env, release_texts};
const struct value_type seconds_value = {read_seconds, show_seconds, NULL};
const struct value_type count_value = {read_count, show_count, NULL};
const struct value_type jobs_value = {read_jobs, show_jobs, NULL};
const struct value_type flag_value = {read_flag, show_flag, NULL};
const struct value_type negated_value = {read_flag, show_flag, NULL};
const struct value_type objects_value = {read_objects, show_objects, release_objects};
const struct value_type remark_value = {read_remark, NULL, NULL};
const struct value_type version_value = {read_version, show_version, NULL};
