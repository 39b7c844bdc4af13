#include "git/quarantine.h"

#include "base/encoding.h"
#include "base/files.h"
#include "git/baseline.h"

enum {
	LIST_LIMIT = 4 << 20 /* bytes of a file that a list could be made from */
};

static void push_entry(struct quarantine_list *list, const struct quarantine_entry *entry,
		       bool added)
{
	struct quarantine_entry copy = {0};

	shape_copy(&quarantine_entry_shape, &copy, entry);
	copy.state = quarantine_state_today(entry);
	if (added && copy.state == QUARANTINE_ACTIVE)
		copy.state = QUARANTINE_ADDED;
	VEC_PUSH(list, copy);
}

void quarantine_take(const struct config *config, struct quarantine_list *out)
{
	VEC_EACH (entry, &config->quarantine)
		push_entry(out, entry, false);
}

/* A new date counts as an addition, or a change could revive an entry for its own use. */
static bool is_listed(const struct config *config, const struct quarantine_entry *entry)
{
	VEC_EACH (known, &config->quarantine)
		if (string_equals(known->suite, entry->suite) &&
		    string_equals(known->test, entry->test) &&
		    (string_equals(known->expires, entry->expires) ||
		     quarantine_state_today(known) == QUARANTINE_ACTIVE))
			return true;
	return false;
}

static bool read_config_at(const struct checkout *checkout, const char *commit, const char *file,
			   struct config *config)
{
	enum file_lookup found =
		commit ? config_at_commit(checkout, commit, file, config) : FILE_UNREADABLE;

	if (found != FILE_FOUND) {
		config_release(config);
		*config = (struct config){0};
	}
	return found != FILE_UNREADABLE;
}

static bool read_own_file(const struct quarantine_source *source, const char *file,
			  const struct config *config, struct quarantine_list *out)
{
	struct config trunks = {0};
	bool readable = read_config_at(source->checkout, source->base, file, &trunks) ||
			read_config_at(source->checkout, source->tip, file, &trunks);

	if (!source->on_trunk)
		quarantine_take(&trunks, out);
	VEC_EACH (entry, &config->quarantine)
		if (source->on_trunk || !is_listed(&trunks, entry))
			push_entry(out, entry, !is_listed(&trunks, entry));
	config_release(&trunks);
	return readable;
}

static const char *name_of(const struct quarantine_entry *entry)
{
	return entry->test ? entry->test : entry->suite;
}

/* A template has the entry's reason too, and a plain list has a line for each name. */
static bool text_gives(struct span text, const struct quarantine_entry *entry)
{
	const char *name = name_of(entry);
	struct span line;

	if (!span_find(text, name))
		return false;
	if (span_find(text, entry->reason))
		return true;
	while (span_split(&text, '\n', &line))
		if (span_equals(span_trim(line), name))
			return true;
	return false;
}

/* Marks the entries that one of `files` holds, in `commit` or (NULL) in the checkout. */
static bool find_entries(const struct checkout *checkout, const char *commit,
			 const struct strvec *files, const struct quarantine_list *list,
			 bool *found)
{
	bool any = false;

	VEC_EACH (file, files) {
		char *path = path_join(checkout->root, *file);
		struct buf bytes = {0}, text = {0};
		struct config config = {0};
		struct error ignored;
		bool is_config;

		if (commit ? checkout_read_file(checkout, commit, *file, &bytes) == FILE_FOUND
			   : file_read(path, LIST_LIMIT, &bytes, NULL) == 0)
			text_decode(&text, buf_span(&bytes));
		is_config = span_find(buf_span(&text), "quarantine") &&
			    config_parse(&config, buf_span(&text), path, &ignored) == 0;
		for (size_t at = 0; at < list->len; at++) {
			found[at] |= is_config ? is_listed(&config, &list->items[at])
					       : text_gives(buf_span(&text), &list->items[at]);
			any |= found[at];
		}
		config_release(&config);
		buf_release(&text);
		buf_release(&bytes);
		free(path);
	}
	return any;
}

static void list_files_that_may_hold(const struct checkout *checkout,
				     const struct quarantine_list *list, struct strvec *files)
{
	struct buf names = {0}, listing = {0};
	struct span rest, name;

	/* Each line is a pattern. A configuration may spell its names with escapes. */
	buf_puts(&names, "quarantine");
	VEC_EACH (entry, list)
		buf_printf(&names, "\n%s", name_of(entry));
	CHECKOUT_GIT(checkout, &listing, "grep", "-lzF", "-e", names.data);
	for (rest = buf_span(&listing); span_split(&rest, '\0', &name);)
		strvec_push_owned(files, span_dup(name));
	buf_release(&listing);
	buf_release(&names);
}

/* The job may have copied or made the configuration from a file that the change edits. */
static bool read_other_file(const struct quarantine_source *source, const struct config *config,
			    struct quarantine_list *out)
{
	const struct checkout *checkout = source->checkout;
	const struct quarantine_list *list = &config->quarantine;
	bool *here = xcalloc(list->len, sizeof(bool)), *before = xcalloc(list->len, sizeof(bool));
	struct strvec files = {0};
	const char *trunk = NULL;
	bool any;

	if (source->base && checkout_changed_files(checkout, source->base, NULL, &files))
		trunk = source->base;
	else if (source->tip && checkout_changed_files(checkout, source->tip, NULL, &files))
		trunk = source->tip;
	else
		list_files_that_may_hold(checkout, list, &files);
	any = find_entries(checkout, NULL, &files, list, here);
	if (any && trunk)
		find_entries(checkout, trunk, &files, list, before);
	for (size_t at = 0; at < list->len; at++)
		push_entry(out, &list->items[at], here[at] && !before[at]);
	strvec_release(&files);
	free(here);
	free(before);
	return trunk || !any;
}

static bool is_committed(const struct checkout *checkout, const char *file)
{
	struct buf bytes = {0};
	bool found = checkout_read_file(checkout, "HEAD", file, &bytes) != FILE_ABSENT;

	buf_release(&bytes);
	return found;
}

bool quarantine_read(const struct quarantine_source *source, const struct config *config,
		     struct quarantine_list *out)
{
	const char *root = source->checkout->root;
	const char *file = config->path && root ? path_below(config->path, root) : CONFIG_NAME;

	if (file && (!source->on_trunk || is_committed(source->checkout, file)))
		return read_own_file(source, file, config, out) || !config->quarantine.len;
	return !config->quarantine.len || read_other_file(source, config, out);
}
