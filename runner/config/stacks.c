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
	VEC_RELEASE(&stacks->doubts);
	free(stacks->prefix.source);
	free(stacks->starts_prefix);
	regex_forget(&stacks->tabless_prefix);
	free(stacks->tabless_prefix.source);
	VEC_RELEASE(&stacks->unsieved);
	free(stacks);
}

/* False if the pattern has no needle. */
static bool add_needles(struct sieve *sieve, const struct profile *all, int position)
{
	const struct pattern *pattern = &all->patterns.items[position];
	struct buf required = {0};
	bool usable;

	VEC_EACH (needle, &pattern->needles)
		sieve_add(sieve, *needle, position);
	/* A block's own patterns are tried only within it, so they need none. */
	if (pattern->needles.len || pattern->inside)
		return pattern->needles.len;
	regex_required_text(&pattern->match, &required);
	usable = required.len >= SHORTEST_NEEDLE;
	if (usable)
		sieve_add(sieve, required.data, position);
	buf_release(&required);
	return usable;
}

static void index_pattern(struct stacks *stacks, int position)
{
	const struct pattern *pattern = &stacks->all.patterns.items[position];

	/* Such a one only gives the kind of a line that another has guessed at. */
	if (pattern->role == ROLE_GUESS && pattern->kind && !pattern->needles.len)
		return;
	if (pattern->role == ROLE_HARMLESS && pattern->flags & PATTERN_VAGUE) {
		VEC_PUSH(&stacks->doubts, position);
	} else if (!add_needles(stacks->pattern_sieve, &stacks->all, position)) {
		VEC_PUSH(&stacks->unsieved, position);
		stacks->must_read_all |= !pattern->inside;
	}
}

struct sieve *stacks_sieve_above(const struct stacks *stacks, enum role role)
{
	struct sieve *sieve = sieve_new();

	for (size_t i = 0; i < stacks->all.patterns.len; i++) {
		const struct pattern *pattern = &stacks->all.patterns.items[i];
		bool may_be_sticky = pattern->kind == KIND_GPU_ERROR && role < ROLE_STICKY;

		if (pattern->role <= ROLE_SANITIZER && (pattern->role > role || may_be_sticky))
			add_needles(sieve, &stacks->all, (int)i);
	}
	return sieve;
}

static bool needs_tab(const struct regex *regex)
{
	struct buf required = {0};
	bool needs;

	regex_required_text(regex, &required);
	needs = strchr(buf_string(&required), '\t') != NULL;
	buf_release(&required);
	return needs;
}

static char *join_prefixes(const struct profile *all, bool with_tabs)
{
	struct buf source = {0};

	VEC_EACH (prefix, &all->prefixes)
		if (with_tabs || !needs_tab(prefix))
			buf_printf(&source, "%s(?:%s)", source.len ? "|" : "^(?:", prefix->source);
	buf_puts(&source, ")");
	return buf_detach(&source);
}

void stacks_index_paths(struct stacks *stacks)
{
	if (stacks->path_sieve)
		return;
	stacks->path_sieve = sieve_new();
	VEC_EACH (path, &stacks->all.framework_paths)
		sieve_add(stacks->path_sieve, *path, 0);
}

void stacks_index(struct stacks *stacks, const char *const *words)
{
	if (stacks->pattern_sieve)
		return;
	stacks->pattern_sieve = sieve_new();
	stacks_index_paths(stacks);
	stacks->prefix.source = join_prefixes(&stacks->all, true);
	stacks->tabless_prefix.source = join_prefixes(&stacks->all, false);
	stacks->starts_prefix = xcalloc(UINT16_MAX + 1, 1);
	for (size_t i = 0; i < stacks->all.patterns.len; i++)
		index_pattern(stacks, (int)i);
	for (; *words; words++)
		sieve_add(stacks->pattern_sieve, *words, (int)stacks->all.patterns.len);
}

/* Most lines have none, as their first bytes show; but a prefix of columns starts with anything. */
static bool match_one_prefix(struct stacks *stacks, struct span line, struct match *match)
{
	uint16_t start;
	signed char *known;

	if (line.len < sizeof(start) || memchr(line.data, '\t', line.len))
		return line.len && regex_match(&stacks->prefix, line, match);
	memcpy(&start, line.data, sizeof(start));
	known = &stacks->starts_prefix[start];
	if (!*known)
		*known = regex_may_begin(&stacks->tabless_prefix,
					 (struct span){line.data, sizeof(start)})
				 ? 1
				 : -1;
	return *known > 0 && regex_match(&stacks->tabless_prefix, line, match);
}

bool stacks_match_prefix(struct stacks *stacks, struct span line, struct match *match)
{
	struct match next;

	if (!match_one_prefix(stacks, line, match))
		return false;
	while (match_one_prefix(stacks, span_from(line, match->whole.len), &next) &&
	       next.whole.len) {
		match->whole.len += next.whole.len;
		for (size_t i = 0; i < GROUP_COUNT; i++)
			if (next.groups[i].data)
				match->groups[i] = next.groups[i];
	}
	return true;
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
