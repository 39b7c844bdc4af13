/* Which leg of a matrix a job is. The shards of one leg test the same thing, so they are one. */
#include "config/ci_systems.h"

#include "config/regex.h"

#define SEPARATORS " ,:;_-/()[]"
#define OUT_OF " ?(?:/|of) ?\\d+"
#define SHARD                                                                                      \
	"(?i)(?:(?<![a-z])(?:(?:num|n|total|test)[-_]?)*"                                          \
	"(?:shards?|splits?|chunks?|partitions?|parts?|slices?|group|node[-_]?(?=index|total))"    \
	"(?:[-_ ]?(?:id|idx|index|no|num|number|count|total))?[-_:= ]*\\d+(?:" OUT_OF ")?|"        \
	"(?:[\\w-]+: )?(?<![\\w.])\\d+" OUT_OF ")(?![a-z\\d.])"

static void add_piece(struct buf *leg, struct span piece)
{
	while (piece.len && strchr(SEPARATORS, piece.data[0]))
		piece = span_from(piece, 1);
	while (piece.len && strchr(SEPARATORS, piece.data[piece.len - 1]))
		piece.len--;
	if (piece.len)
		buf_printf(leg, "%s%.*s", leg->len ? ", " : "", SPAN_ARGS(piece));
}

char *ci_leg(const char *matrix)
{
	struct regex shard = {.source = SHARD};
	struct span rest = span_of(matrix);
	struct buf leg = {0};
	struct match match;

	while (rest.len && regex_match(&shard, rest, &match)) {
		size_t before = (size_t)(match.whole.data - rest.data);

		add_piece(&leg, (struct span){rest.data, before});
		rest = span_from(rest, before + match.whole.len);
	}
	add_piece(&leg, rest);
	regex_forget(&shard);
	return leg.data;
}

/* The position among `values` of the one that `variable` (NAME=VALUE) holds as a shard, or -1. */
static int find_shard(const struct strvec *values, const char *variable)
{
	const char *equals = strchr(variable, '=');
	int at = equals ? string_index((const char *const *)values->items, equals + 1) : -1;
	char *rest = at >= 0 ? ci_leg(variable) : NULL;
	bool is_shard = !rest;

	free(rest);
	return is_shard ? at : -1;
}

char *ci_gitlab_leg(const struct strvec *env)
{
	const char *name = ci_variable(env, "CI_JOB_NAME");
	const char *list = string_ends(name, "]") ? strstr(name, ": [") : NULL;
	struct span rest = list ? (struct span){list + 3, strlen(list) - 4} : span_of(""), value;
	struct strvec values = {0};
	struct buf leg = {0};

	while (span_split(&rest, ',', &value))
		strvec_push_owned(&values, span_dup(span_trim(value)));
	VEC_EACH (variable, env) {
		/* GitLab's own count every job of the matrix, whether or not it is a shard. */
		int at = values.len && !string_starts(*variable, "CI_")
				 ? find_shard(&values, *variable)
				 : -1;

		if (at >= 0)
			strvec_remove(&values, (size_t)at);
	}
	strvec_join(&values, ", ", &leg);
	strvec_release(&values);
	return leg.data;
}
