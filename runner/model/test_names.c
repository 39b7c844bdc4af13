#include "model/test_names.h"

#include "base/buf.h"
#include "base/secrets.h"
#include "base/strmap.h"

#include <ctype.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"

enum {
	SHORTEST_ADDRESS = 9, /* hex digits; a shorter number is more likely a mask or a seed */
	MANY_DIGITS = 3,      /* in a word such as H100, gfx942 or a random number */
	WORD_TEXT = sizeof("00-00 00-00 00-00 00-00") - 1,
};

struct lone_name {
	uint64_t exact;    /* of the name without addresses */
	uint64_t function; /* without parameters either */
	int position;
	char *text;
};

uint64_t test_name_hash(const char *name)
{
	uint64_t hash = hash_bytes(HASH_START, span_of(name));

	return hash ^ hash >> 29;
}

/* GoogleTest prints a parameter's bytes, as in "16-byte object <04-70 5C-1F 3A-56 00-00 ...>". */
static bool is_pointer_in_bytes(const char *at)
{
	return strspn(at, HEX_DIGITS "- ") >= WORD_TEXT && at[2] == '-' &&
	       string_starts(at + WORD_TEXT - 6, " 00-00") && at[WORD_TEXT - 8] >= '5';
}

void drop_addresses(const char *name, struct buf *out)
{
	for (const char *at = name; *at;) {
		size_t digits = string_starts(at, "0x") ? strspn(at + 2, HEX_DIGITS) : 0;

		if (digits >= SHORTEST_ADDRESS) {
			at += 2 + digits;
		} else if (at > name && strchr("< ", at[-1]) && is_pointer_in_bytes(at)) {
			/* The padding after a small number may hold half of an old pointer. */
			if (string_starts(at + 5, " 00-00"))
				buf_printf(out, "%.11s 00-00 00-00", at);
			at += WORD_TEXT;
		} else {
			buf_putc(out, *at++);
		}
	}
}

/* Where the parameter that starts at `at` ends: [cuda-3], (n=3), <float>, or Suite.Test/3. */
static const char *parameter_end(const char *name, const char *at)
{
	static const char opening[] = "[(<", closing[] = "])>";
	const char *bracket = strchr(opening, *at);

	if (bracket)
		return strrchr(at, closing[bracket - opening]);
	if (*at == '/' && memchr(name, '.', (size_t)(at - name)) && !strstr(at, "::"))
		return at + strlen(at) - 1;
	return NULL;
}

static void drop_parameters(const char *name, struct buf *out)
{
	for (const char *at = name; *at;) {
		const char *end = parameter_end(name, at);
		size_t len = 0, digits = 0;

		for (; isalnum((unsigned char)at[len]); len++)
			digits += isdigit((unsigned char)at[len]) != 0;
		if (!len)
			buf_putc(out, *at);
		else if (digits < MANY_DIGITS)
			buf_append(out, at, len);
		at = end ? end + 1 : at + MAX(len, 1);
	}
}

static struct lone_name describe(const char *name, int position)
{
	struct buf exact = {0}, function = {0};
	struct lone_name described;

	drop_addresses(name, &exact);
	drop_parameters(buf_string(&exact), &function);
	described = (struct lone_name){hash_bytes(HASH_START, buf_span(&exact)),
				       hash_bytes(HASH_START, buf_span(&function)), position, NULL};
	buf_release(&exact);
	buf_release(&function);
	return described;
}

void lone_names_add(struct lone_names *names, const char *name, int position)
{
	VEC_PUSH(names, describe(name, position));
	VEC_LAST(names)->text = xstrdup(name);
}

void lone_names_release(struct lone_names *names)
{
	VEC_EACH (name, names)
		free(name->text);
	VEC_RELEASE(names);
}

static size_t count_equal(const struct lone_names *names, uint64_t exact, int *position)
{
	size_t count = 0;

	VEC_EACH (name, names) {
		if (name->exact == exact) {
			*position = name->position;
			count++;
		}
	}
	return count;
}

/* One side's run knew a secret that the other's did not. */
static size_t count_fitting(const struct lone_names *names, const char *text,
			    const struct lone_name **found)
{
	size_t count = 0;

	VEC_EACH (name, names) {
		if (redaction_fits(name->text, text) || redaction_fits(text, name->text)) {
			*found = name;
			count++;
		}
	}
	return count;
}

int test_names_find(const char *name, const struct lone_names *ours,
		    const struct lone_names *theirs)
{
	struct lone_name wanted = describe(name, 0);
	const struct lone_name *fitting, *back;
	size_t here = 0, there = 0, equal_here;
	int position = 0;

	equal_here = count_equal(ours, wanted.exact, &position);
	if (count_equal(theirs, wanted.exact, &position) == 1 && equal_here <= 1)
		return position;
	if ((there = count_fitting(theirs, name, &fitting)))
		return there == 1 && count_fitting(ours, fitting->text, &back) <= 1
			       ? fitting->position
			       : NAME_UNCERTAIN;
	/* One that has its own counterpart here cannot be this test too. */
	VEC_EACH (other, theirs) {
		if (other->function != wanted.function)
			continue;
		there = count_equal(theirs, other->exact, &position);
		here = count_equal(ours, other->exact, &position);
		if (other->exact == wanted.exact || there > here)
			return NAME_UNCERTAIN;
	}
	return NAME_ABSENT;
}
