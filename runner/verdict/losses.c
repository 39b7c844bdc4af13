#include "verdict/losses.h"

#include "base/text.h"

#include <math.h>

struct loss {
	double passed; /* on trunk */
	int64_t lost;
	struct strmap sharded; /* suites whose whole listing has been counted */
};

/* The suites and shards of one job add up, since tests may move between them. */
struct job_count {
	char *name;
	int64_t ran;
	struct loss since_base, since_older;
	const struct run_facts *facts;
};

struct job_counts {
	struct job_count *items;
	size_t len, cap;
	struct strmap by_name;
};

struct suite_count {
	double tests;
	int64_t ran;
};

static struct job_count *count_for(struct job_counts *counts, const struct run_facts *facts)
{
	const char *const parts[] = {facts->job, facts->leg, facts->variant, facts->platform.key};
	struct buf name = {0};
	int known;

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (parts[i])
			buf_printf(&name, "%s%s", name.len ? ", " : "", parts[i]);
	known = strmap_get(&counts->by_name, buf_string(&name));
	if (known >= 0) {
		buf_release(&name);
		return &counts->items[known];
	}
	VEC_PUSH(counts, (struct job_count){.name = buf_detach(&name), .facts = facts});
	strmap_set(&counts->by_name, VEC_LAST(counts)->name, (int)counts->len - 1);
	return VEC_LAST(counts);
}

static void count_loss(struct loss *loss, const struct suite *suite,
		       const struct shortfall *shortfall, double tests)
{
	/* A shard answers for its share of what vanished. */
	loss->passed +=
		shortfall->passed +
		shortfall->suite_vanished * (tests < suite->listed ? tests / suite->listed : 1);
	loss->lost += shortfall->lost;
	if (shortfall->suite_lost && strmap_get(&loss->sharded, suite->name) < 0) {
		strmap_set(&loss->sharded, suite->name, 0);
		loss->lost += shortfall->suite_lost;
	}
}

static void count_suite(struct job_count *count, const struct suite *suite, struct suite_count own)
{
	count->ran += own.ran;
	count_loss(&count->since_base, suite, &suite->shortfall, own.tests);
	count_loss(&count->since_older, suite, &suite->older_shortfall, own.tests);
}

static void count_run(struct job_count *count, const struct run *run)
{
	struct suite_count *suites = xcalloc(run->suites.len, sizeof(*suites));

	VEC_EACH (test, &run->tests) {
		struct suite_count *own = &suites[(*test)->suite];
		bool is_command =
			own->tests == 0 &&
			string_equals(run->suites.items[(*test)->suite].framework, "command");

		if ((*test)->scope != SCOPE_TEST)
			continue;
		own->tests++;
		/* One that did not get its turn is not lost, and makes the run untrusted anyway. */
		own->ran += !is_command && (*test)->status != STATUS_SKIPPED;
	}
	for (size_t at = 0; at < run->suites.len; at++)
		count_suite(count, &run->suites.items[at], suites[at]);
	if (run->facts.max_lost)
		count->facts = &run->facts;
	free(suites);
}

static int64_t check_job(const struct job_count *count, bool among_others, struct strvec *reasons)
{
	const struct run_facts *facts = count->facts;
	int64_t passed = (int64_t)floor(count->since_base.passed + 1e-6);
	int64_t lost = facts->max_lost ? count->since_base.lost : passed - count->ran;
	struct buf text = {0};

	if (facts->max_lost ? lost <= strtoll(facts->max_lost, NULL, 10) : 2 * count->ran >= passed)
		return 0;
	if (among_others)
		buf_printf(&text, "in %s, ", count->name);
	if (facts->max_lost)
		buf_printf(&text,
			   "%lld test%s that passed on trunk vanished or skipped, and `--max-lost` "
			   "allows %lld",
			   (long long)lost, plural((size_t)lost),
			   strtoll(facts->max_lost, NULL, 10));
	else
		buf_printf(&text,
			   "%lld test%s ran where %lld passed on trunk, and the rest vanished or "
			   "skipped; if that is meant, allow it with `--max-lost %lld`",
			   (long long)count->ran, plural((size_t)count->ran), (long long)passed,
			   (long long)MAX(count->since_base.lost, lost));
	strvec_push_owned(reasons, buf_detach(&text));
	return lost;
}

/* Trunk may have lost them itself since then, so the change is neither blamed nor cleared. */
static void doubt_job(const struct job_count *count, struct strvec *doubts)
{
	int64_t passed =
		(int64_t)floor(count->since_base.passed + count->since_older.passed + 1e-6);
	int64_t lost = count->since_base.lost + count->since_older.lost;
	const char *allowed = count->facts->max_lost;

	if (count->since_older.passed > 0 &&
	    (allowed ? lost > strtoll(allowed, NULL, 10) : 2 * count->ran < passed))
		strvec_pushf(
			doubts,
			"%lld test%s ran where %lld passed in an older record of trunk; record "
			"the merge base, or allow it with `--max-lost %lld`",
			(long long)count->ran, plural((size_t)count->ran), (long long)passed,
			(long long)MAX(lost, passed - count->ran));
}

size_t losses_check(const struct results *results, struct strvec *reasons, struct strvec *doubts)
{
	struct job_counts counts = {0};
	int64_t lost = 0;

	VEC_EACH (run, &results->runs)
		if (!(*run)->facts.imported && (*run)->suites.len)
			count_run(count_for(&counts, &(*run)->facts), *run);
	strmap_release(&counts.by_name);
	VEC_EACH (count, &counts) {
		int64_t in_job = check_job(count, counts.len > 1, reasons);

		if (!in_job)
			doubt_job(count, doubts);
		lost += in_job;
		free(count->name);
		strmap_release(&count->since_base.sharded);
		strmap_release(&count->since_older.sharded);
	}
	VEC_RELEASE(&counts);
	return (size_t)lost;
}
