#include "tree/build_records.h"

#include "base/files.h"

#include <jansson.h>
#include <strings.h>

enum {
	LONGEST_RECORD = 64 << 20
};

bool cmake_entry_next(struct span *lines, struct cmake_entry *entry)
{
	struct span line;

	for (buf_release(&entry->help); span_split(lines, '\n', &line);) {
		if (span_take(&line, "//")) {
			buf_add(&entry->help, line);
			continue;
		}
		line = span_trim(line);
		if (!span_starts(line, "#") && span_find(line, "=") &&
		    span_split(&line, ':', &entry->name) && span_split(&line, '=', &entry->type)) {
			/* Quotes keep the spaces at a value's end. */
			if (line.len > 1 && line.data[0] == '\'' && line.data[line.len - 1] == '\'')
				line = (struct span){line.data + 1, line.len - 2};
			entry->value = line;
			return true;
		}
		buf_release(&entry->help);
	}
	buf_release(&entry->help);
	return false;
}

int cmake_truth(const char *value)
{
	static const char *const words[] = {"OFF", "ON", "FALSE", "TRUE", "NO",
					    "YES", "N",  "Y",     "0",    "1"};

	for (size_t at = 0; at < COUNT_OF(words); at++)
		if (strcasecmp(value, words[at]) == 0)
			return (int)at % 2;
	return *value ? -1 : 0;
}

static void read_cmake(struct build_record *record, struct span text)
{
	for (struct cmake_entry entry = {0}; cmake_entry_next(&text, &entry);) {
		struct strvec *list = &record->values;

		if (string_equals(entry.help.data, CMAKE_GIVEN_HELP))
			strvec_push_owned(&record->given, span_dup(entry.name));
		else if (span_equals(entry.type, "INTERNAL") || span_equals(entry.type, "STATIC"))
			list = &record->internal;
		/* An internal list is mostly one of sources or targets. */
		if (list == &record->values || !span_find(entry.value, ";"))
			strvec_pushf(list, "%.*s=%.*s", SPAN_ARGS(entry.name),
				     SPAN_ARGS(entry.value));
	}
}

static void add_json(struct build_record *record, const char *name, const json_t *value)
{
	char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_SORT_KEYS);

	if (name && text)
		strvec_pushf(&record->values, "%s=%s", name, text);
	free(text);
}

static void read_meson_options(struct build_record *record, struct span text)
{
	json_t *options = json_loadb(text.data, text.len, 0, NULL), *option;
	size_t at;

	json_array_foreach (options, at, option)
		add_json(record, json_string_value(json_object_get(option, "name")),
			 json_object_get(option, "value"));
	json_decref(options);
}

static void read_meson_compilers(struct build_record *record, struct span text)
{
	json_t *machines = json_loadb(text.data, text.len, 0, NULL), *compiler;
	const char *language;

	json_object_foreach (json_object_get(machines, "host"), language, compiler) {
		char *name = xasprintf("%s compiler", language);

		add_json(record, name, json_object_get(compiler, "version"));
		free(name);
	}
	json_decref(machines);
}

static void add_given(struct build_record *record, struct span name, struct span value)
{
	char *key = span_dup(name), *text = span_dup(value);

	strvec_push_unique(&record->given, key);
	env_set(&record->values, key, text);
	free(text);
	free(key);
}

/* Some versions drop the quotes, so a value runs on to the next --option or NAME=. */
static void read_arguments(struct build_record *record, struct span words)
{
	struct span word, name = {0}, value = {0};

	while (span_split(&words, ' ', &word)) {
		const char *end = word.data + word.len;

		span_take(&word, "'");
		if (span_starts(word, "--") || (span_find(word, "=") && !span_starts(word, "-"))) {
			span_split(&word, '=', &name);
			value = word;
		} else if (name.len) {
			value.len = (size_t)(end - value.data);
		}
		if (name.len)
			add_given(record, name, value);
	}
}

static void read_configure(struct build_record *record, struct span text)
{
	for (struct span line, name; span_split(&text, '\n', &line);) {
		bool is_value = span_find(line, "_value=");

		if (span_take(&line, "  $ ")) {
			read_arguments(record, line);
		} else if (is_value && span_take(&line, "ac_cv_env_") &&
			   span_split(&line, '=', &name) && line.len) {
			add_given(record,
				  (struct span){name.data,
						name.len - MIN(name.len, strlen("_value"))},
				  line);
		}
	}
}

static const struct {
	const char *file;
	void (*read)(struct build_record *record, struct span text);
} readers[] = {
	{CMAKE_CACHE, read_cmake},
	{"meson-info/intro-buildoptions.json", read_meson_options},
	{"meson-info/intro-compilers.json", read_meson_compilers},
	{"config.log", read_configure},
};

struct build_record build_record_read(const char *folder)
{
	struct build_record record = {0};

	for (size_t at = 0; at < COUNT_OF(readers); at++) {
		char *path = path_join(folder, readers[at].file);
		struct buf text = {0};

		if (file_read(path, LONGEST_RECORD, &text, NULL) == 0) {
			record.file = readers[at].file;
			readers[at].read(&record, buf_span(&text));
		}
		buf_release(&text);
		free(path);
	}
	return record;
}

void build_record_release(struct build_record *record)
{
	strvec_release(&record->values);
	strvec_release(&record->given);
	strvec_release(&record->internal);
}
