#include "report/kinship.h"

#include "model/wording.h"
#include "report/place.h"
#include "report/safe_text.h"

char *kinship_place(const struct test *test)
{
	const struct cause *cause = test->judgement->cause;
	struct place place = place_of_failure(test);
	struct buf key = {0};

	if (cause->vague || cause_is_severe(cause) || !place.line)
		return NULL;
	buf_printf(&key, "%d %s:%d\n", cause->kind, place.file, place.line);
	buf_puts(&key, cause->type);
	buf_putc(&key, '\n');
	buf_puts(&key, cause->kernel);
	/* One line of a test can lead to many errors. Generated code has no steady lines. */
	if (cause->frames.len && cause->frames.items->file && cause->kind != KIND_COMPILE_ERROR)
		buf_printf(&key, "\n%s:%d", cause->frames.items->file, cause->frames.items->line);
	return buf_detach(&key);
}

static bool has_word(const struct wording *wording, const struct token *word)
{
	VEC_EACH (token, wording)
		if (token->hash == word->hash)
			return true;
	return false;
}

static bool shares_half_its_words(const struct wording *one, const struct wording *other)
{
	size_t words = 0, shared = 0;

	VEC_EACH (token, one) {
		words += !token->is_number;
		shared += !token->is_number && has_word(other, token);
	}
	return 2 * shared >= words;
}

/* Without the exception's type, which the key holds already. */
static struct wording headline_of(const struct cause *cause)
{
	struct span line = first_line(cause->message);
	struct wording wording = {0};

	if (cause->type)
		span_take(&line, cause->type);
	tokens_cut(&wording, line, 0);
	return wording;
}

bool kinship_holds(const struct test *a, const struct test *b)
{
	enum cause_kind kind = a->judgement->cause->kind;
	struct wording one = headline_of(a->judgement->cause);
	struct wording other = headline_of(b->judgement->cause);
	bool is_one_check = (kind == KIND_ASSERTION || kind == KIND_NUMERIC_MISMATCH) &&
			    a->line > 0 && a->line == b->line && string_equals(a->file, b->file);
	/* As with a KeyError, a message of one word is the parameter itself. */
	bool holds = is_one_check || MAX(one.len, other.len) == 1 ||
		     (shares_half_its_words(&one, &other) && shares_half_its_words(&other, &one));

	VEC_RELEASE(&one);
	VEC_RELEASE(&other);
	return holds;
}
