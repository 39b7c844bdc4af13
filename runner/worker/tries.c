#include "worker/tries.h"

bool tries_hold(struct tries *tries, struct repeat repeat, struct news news)
{
	if (repeat.times < 2 || news.type == NEWS_TEST_STARTED)
		return false;
	/* The worker is not winding down while another try may follow. */
	if (news.type != NEWS_WINDING_DOWN)
		VEC_PUSH(&tries->latest, news);
	return true;
}

static struct news *find_same(const struct mailbox *box, const struct news *wanted)
{
	VEC_EACH (news, box)
		if (news->type == wanted->type && news->test == wanted->test &&
		    (!news->name || string_equals(news->name, wanted->name)))
			return news;
	return NULL;
}

static bool is_failure(const struct news *news)
{
	return ending_is_failure(attempt_ending(&news->attempt));
}

static bool wants_another(const struct mailbox *results, enum repeat_until until)
{
	bool passed = false, failed = false, failed_natively = false, timed_out = false;

	VEC_EACH (news, results) {
		passed |= news->attempt.seen == ENDING_PASSED;
		failed |= is_failure(news);
		failed_natively |= ending_is_failure(news->attempt.seen);
		timed_out |= news->attempt.seen == ENDING_TIMED_OUT;
	}
	if (until == UNTIL_FAILURE)
		return passed && !failed && !failed_natively;
	return until == UNTIL_PASS ? failed_natively : timed_out;
}

bool tries_go_on(struct tries *tries, struct repeat repeat)
{
	if (++tries->made >= repeat.times || !wants_another(&tries->latest, repeat.until))
		return false;
	VEC_EACH (news, &tries->latest)
		if (is_failure(news) && !find_same(&tries->failures, news))
			VEC_PUSH(&tries->failures, *news);
		else
			news_release(news);
	tries->latest.len = 0;
	return true;
}

void tries_conclude(struct tries *tries, struct mailbox *results)
{
	VEC_EACH (failure, &tries->failures) {
		struct news *last = find_same(&tries->latest, failure);

		/* A test that the last try did not reach is still to be run. */
		if (last ? is_failure(last) : failure->type != NEWS_ENTRY) {
			news_release(failure);
			continue;
		}
		attempt_forgive(&failure->attempt);
		if (last) {
			news_release(last);
			*last = *failure;
		} else {
			VEC_PUSH(&tries->latest, *failure);
		}
	}
	VEC_EACH (news, &tries->latest)
		VEC_PUSH(results, *news);
	tries->latest.len = tries->failures.len = 0;
}

void tries_release(struct tries *tries)
{
	VEC_EACH (news, &tries->latest)
		news_release(news);
	VEC_EACH (news, &tries->failures)
		news_release(news);
	VEC_RELEASE(&tries->latest);
	VEC_RELEASE(&tries->failures);
}
