#include "config/stacks_patterns.h"

#include "base/embedded.h"

#include <ctype.h>

static int add_built_in(struct stacks *stacks, const struct embedded_file *file, struct error *err)
{
	struct span text = embedded_bytes(file);
	json_error_t problem;
	json_t *json = json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES, &problem);
	int rc = json ? profile_add(&stacks->all, json, false, err)
		      : error_set(err, ERR_SYSTEM, "line %d: %s", problem.line, problem.text);

	json_decref(json);
	return rc ? error_context(err, "%s", file->path) : 0;
}

static int add_profiles(struct stacks *stacks, const json_t *extra, struct error *err)
{
	for (const struct embedded_file *file = embedded_files; file->path; file++)
		if (string_starts(file->path, "configs/stacks/") && add_built_in(stacks, file, err))
			return -1;
	if (extra && !json_is_array(extra))
		return error_set(err, ERR_USAGE, "culprit.json: stacks: expected an array");
	for (size_t i = 0; i < json_array_size(extra); i++)
		if (profile_add(&stacks->all, json_array_get(extra, i), true, err))
			return error_context(err, "culprit.json: stacks[%zu]", i);
	return 0;
}

int stacks_load(struct stacks **out, const json_t *extra, struct error *err)
{
	struct stacks *stacks = xcalloc(1, sizeof(*stacks));

	*out = NULL;
	if (add_profiles(stacks, extra, err)) {
		stacks_free(stacks);
		return -1;
	}
	*out = stacks;
	return 0;
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	profile_release(&stacks->all);
	sieve_free(stacks->pattern_sieve);
	sieve_free(stacks->path_sieve);
	regex_forget(&stacks->prefix);
	free(stacks->prefix.source);
	VEC_RELEASE(&stacks->unsieved);
	free(stacks);
}

static void index_pattern(struct stacks *stacks, int position)
{
	const struct pattern *pattern = &stacks->all.patterns.items[position];
	struct buf required = {0};

	VEC_EACH (needle, &pattern->needles)
		sieve_add(stacks->pattern_sieve, *needle, position);
	if (pattern->needles.len)
		return;
	regex_required_text(&pattern->match, &required);
	if (required.len >= SHORTEST_NEEDLE && !pattern->inside) {
		sieve_add(stacks->pattern_sieve, required.data, position);
	} else {
		/* A block's own patterns are tried only within it, so they need no needle. */
		VEC_PUSH(&stacks->unsieved, position);
		stacks->must_read_all |= !pattern->inside;
	}
	buf_release(&required);
}

static char *join_prefixes(const struct profile *all)
{
	struct buf source = {0};

	VEC_EACH (prefix, &all->prefixes)
		buf_printf(&source, "%s(?:%s)", source.len ? "|" : "^(?:", prefix->source);
	buf_puts(&source, ")++");
	return buf_detach(&source);
}

void stacks_index(struct stacks *stacks, const char *const *words)
{
	if (stacks->pattern_sieve)
		return;
	stacks->pattern_sieve = sieve_new();
	stacks->path_sieve = sieve_new();
	stacks->prefix.source = join_prefixes(&stacks->all);
	for (size_t i = 0; i < stacks->all.patterns.len; i++)
		index_pattern(stacks, (int)i);
	for (; *words; words++)
		sieve_add(stacks->pattern_sieve, *words, -1);
	VEC_EACH (path, &stacks->all.framework_paths)
		sieve_add(stacks->path_sieve, *path, 0);
}

const struct gpu_status *stacks_status_by_code(const struct stacks *stacks, int code)
{
	VEC_EACH (status, &stacks->all.statuses)
		if (status->code == code)
			return status;
	return NULL;
}

static bool holds_name(struct span text, const char *name)
{
	const char *found = span_find(text, name);
	size_t after = found ? (size_t)(found - text.data) + strlen(name) : 0;

	return found && (after == text.len || !isalnum((unsigned char)text.data[after]));
}

const struct gpu_status *stacks_status_in(const struct stacks *stacks, struct span text)
{
	VEC_EACH (status, &stacks->all.statuses)
		VEC_EACH (name, &status->names)
			if (holds_name(text, *name))
				return status;
	VEC_EACH (status, &stacks->all.statuses)
		if (span_find(text, status->text))
			return status;
	return NULL;
}
