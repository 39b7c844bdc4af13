#include "tree/outcomes.h"

#include "base/files.h"
#include "tree/slot.h"

#include <inttypes.h>
#include <unistd.h>

/* Each line is one of these, and a key. */
#define PASSED_ONCE '1'
#define PASSED_AGAIN '2'
#define FAILED 'f'
#define LIMIT ((size_t)1 << 30)

static char *file_in(const char *slot)
{
	return path_join(slot, SLOT_HOOKS "/outcomes");
}

static char *key_of(const char *test)
{
	return xasprintf("%016" PRIx64, hash_bytes(HASH_START, span_of(test)));
}

static struct kept_outcome *find(const struct kept_outcomes *outcomes, const char *test)
{
	char *key = key_of(test);
	int at = strmap_get(&outcomes->positions, key);

	free(key);
	return at < 0 ? NULL : &outcomes->tests.items[at];
}

static struct kept_outcome *add(struct kept_outcomes *outcomes, char *key)
{
	strmap_set(&outcomes->positions, key, (int)outcomes->tests.len);
	VEC_PUSH(&outcomes->tests, (struct kept_outcome){key, -1});
	return VEC_LAST(&outcomes->tests);
}

static struct kept_outcome *find_or_add(struct kept_outcomes *outcomes, const char *test)
{
	struct kept_outcome *outcome = find(outcomes, test);

	return outcome ? outcome : add(outcomes, key_of(test));
}

void kept_outcomes_read(struct kept_outcomes *outcomes, const char *slot)
{
	char *path = file_in(slot);
	struct buf text = {0};
	struct span rest, line;

	outcomes->inherits = file_read(path, LIMIT, &text, NULL) == 0;
	for (rest = buf_span(&text); span_split(&rest, '\n', &line) && line.len;) {
		struct kept_outcome *outcome = add(outcomes, span_dup(span_from(line, 1)));

		outcome->has_passed = *line.data != FAILED;
		outcome->passed_again = *line.data == PASSED_AGAIN;
		outcome->failed_unaided = *line.data == FAILED;
	}
	buf_release(&text);
	free(path);
}

bool kept_outcomes_write(const struct kept_outcomes *outcomes, const char *slot)
{
	char *path = file_in(slot);
	struct buf text = {0};
	bool written;

	VEC_EACH (outcome, &outcomes->tests)
		buf_printf(&text, "%c%s\n",
			   outcome->failed_unaided ? FAILED
			   : outcome->passed_again ? PASSED_AGAIN
						   : PASSED_ONCE,
			   outcome->key);
	written = file_write(path, buf_span(&text), NULL) == 0;
	buf_release(&text);
	free(path);
	return written;
}

void kept_outcomes_forget(const char *slot)
{
	char *path = file_in(slot);

	unlink(path);
	free(path);
}

void kept_outcomes_release(struct kept_outcomes *outcomes)
{
	VEC_EACH (outcome, &outcomes->tests)
		free(outcome->key);
	VEC_RELEASE(&outcomes->tests);
	strmap_release(&outcomes->positions);
}

void kept_outcomes_add_pass(struct kept_outcomes *outcomes, const char *test, double started,
			    double ended)
{
	struct kept_outcome *outcome = find_or_add(outcomes, test);

	outcome->passed_again |= outcome->has_passed && started >= outcome->passed_at;
	outcome->has_passed = true;
	if (outcome->passed_at < 0)
		outcome->passed_at = ended;
}

bool kept_outcomes_add_failure(struct kept_outcomes *outcomes, const char *test)
{
	struct kept_outcome *outcome = find(outcomes, test);

	if (outcomes->inherits)
		return outcome && outcome->failed_unaided;
	find_or_add(outcomes, test)->failed_unaided = true;
	return true;
}

bool kept_outcomes_passed_in_this_run(const struct kept_outcomes *outcomes, const char *test)
{
	const struct kept_outcome *outcome = find(outcomes, test);

	return outcome && outcome->passed_at >= 0;
}

bool kept_outcomes_vouch_for(const struct kept_outcomes *outcomes, const char *test)
{
	const struct kept_outcome *outcome = find(outcomes, test);

	return !outcomes->inherits ||
	       (outcome && (outcome->failed_unaided || outcome->passed_again));
}
