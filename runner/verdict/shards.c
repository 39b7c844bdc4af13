#include "verdict/shards.h"

enum {
	MOST_NAMED = 20
};

/* One suite of one shard. */
struct piece {
	char *whole; /* names the suite, job, leg, variant and platform */
	const struct run_facts *facts;
	const struct suite *suite;
};

static char *name_whole(const struct run_facts *facts, const struct suite *suite)
{
	struct buf name = {0};

	buf_printf(&name, "suite %s", suite->name);
	if (facts->job)
		buf_printf(&name, " in job %s", facts->job);
	if (facts->leg)
		buf_printf(&name, ", leg %s", facts->leg);
	if (facts->variant)
		buf_printf(&name, ", variant %s", facts->variant);
	if (facts->platform.key)
		buf_printf(&name, " on %s", facts->platform.key);
	return buf_detach(&name);
}

static int compare_pieces(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;
	int order = strcmp(a->whole, b->whole);

	return order ? order : a->facts->shard - b->facts->shard;
}

static const char *disagreement(const struct piece *a, const struct piece *b)
{
	if (a->facts->shards != b->facts->shards)
		return "count the shards differently";
	if (!string_equals(a->facts->revision.commit, b->facts->revision.commit))
		return "tested different commits";
	if (!string_equals(a->suite->list_hash, b->suite->list_hash))
		return "listed different tests";
	if (!string_equals(a->suite->plan_hash, b->suite->plan_hash))
		return "divided the tests differently (give each the same `--plan`)";
	return NULL;
}

static void check_missing(const struct piece *pieces, size_t count, struct strvec *problems)
{
	int shards = pieces->facts->shards, named = 0;
	size_t at = 0;

	for (int shard = 1; shard <= shards; shard++) {
		while (at < count && pieces[at].facts->shard < shard)
			at++;
		if (at < count && pieces[at].facts->shard == shard)
			continue;
		if (++named > MOST_NAMED) {
			strvec_pushf(problems, "more shards of %s are missing", pieces->whole);
			return;
		}
		strvec_pushf(problems, "shard %d/%d of %s is missing", shard, shards,
			     pieces->whole);
	}
}

static void check_whole(const struct piece *pieces, size_t count, struct strvec *problems)
{
	check_missing(pieces, count, problems);
	for (size_t i = 1; i < count; i++) {
		const struct run_facts *facts = pieces[i].facts;
		const char *problem = disagreement(pieces, &pieces[i]);

		if (facts->shard == pieces[i - 1].facts->shard)
			strvec_pushf(problems, "shard %d/%d of %s overlaps: it was given twice",
				     facts->shard, facts->shards, pieces->whole);
		else if (problem)
			strvec_pushf(problems,
				     "shards %d/%d and %d/%d of %s %s, so tests may overlap or be "
				     "missing",
				     pieces->facts->shard, pieces->facts->shards, facts->shard,
				     facts->shards, pieces->whole, problem);
	}
}

void shards_check(const struct results *results, struct strvec *problems)
{
	VEC(struct piece) pieces = {0};

	VEC_EACH (run, &results->runs) {
		const struct run_facts *facts = &(*run)->facts;

		VEC_EACH (suite, &(*run)->suites)
			if (facts->shards && !suite->started_by)
				VEC_PUSH(&pieces,
					 (struct piece){name_whole(facts, suite), facts, suite});
	}
	if (pieces.len)
		qsort(pieces.items, pieces.len, sizeof(*pieces.items), compare_pieces);
	for (size_t start = 0, end = 0; start < pieces.len; start = end) {
		while (end < pieces.len &&
		       string_equals(pieces.items[start].whole, pieces.items[end].whole))
			end++;
		check_whole(&pieces.items[start], end - start, problems);
	}
	VEC_EACH (piece, &pieces)
		free(piece->whole);
	VEC_RELEASE(&pieces);
}
