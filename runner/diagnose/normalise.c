#include "diagnose/normalise.h"

#include "base/strvec.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

enum {
	SHORTEST_COMMIT = 7,
	SHORTEST_HASH = 8,
	SHORTEST_RANDOM_NAME = 20,
	SHORTEST_ID = 4, /* digits: from here on they may be a process id or a port */
	UUID_LENGTH = 36
};

struct normaliser {
	struct buf *out;
	size_t start; /* of our part of `out` */
	struct span rest;
	enum numbers numbers;
	unsigned seen;
};

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool is_word_byte(char c)
{
	return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_';
}

static bool is_path_byte(char c)
{
	return is_word_byte(c) || c & 0x80 || (c && strchr("/.-+@~%", c));
}

static size_t run_length(struct span text, size_t at, bool (*belongs)(char))
{
	while (at < text.len && belongs(text.data[at]))
		at++;
	return at;
}

static struct span take(struct normaliser *state, size_t len)
{
	struct span taken = {state->rest.data, len};

	state->rest = span_from(state->rest, len);
	return taken;
}

static struct span written(const struct normaliser *state)
{
	return span_from(buf_span(state->out), state->start);
}

/* A list of values is one #, whatever its length, its signs and where it was abbreviated. */
static void put_value(struct normaliser *state)
{
	struct span before = written(state);
	size_t len = before.len;

	while (len && strchr(" ,.-+:[]", before.data[len - 1]))
		len--;
	if (len && before.data[len - 1] == '#') {
		buf_truncate(state->out, state->start + len);
		return;
	}
	if (before.len && strchr("-+", before.data[before.len - 1]))
		buf_truncate(state->out, state->out->len - 1);
	buf_putc(state->out, '#');
}

static const char *const code_words[] = {"code", "status", "errno", "signal", NULL};
static const char *const id_words[] = {"pid", "process", " line", " port", NULL};

static bool follows_any(struct span before, const char *const *words)
{
	while (before.len && strchr(" :=-", before.data[before.len - 1]))
		before.len--;
	for (; *words; words++) {
		size_t len = strlen(*words);

		if (before.len >= len &&
		    strncasecmp(before.data + before.len - len, *words, len) == 0)
			return true;
	}
	return false;
}

/* An error's number is its name rather than a measurement: "cuDNN error 8", not "max error 8". */
static bool follows_code_word(const struct normaliser *state)
{
	static const char error[] = " error ";
	struct span before = written(state);
	size_t at = before.len - strlen(error);

	return follows_any(before, code_words) ||
	       (before.len > strlen(error) && span_equals(span_from(before, at), error) &&
		isupper((unsigned char)before.data[at - 1]));
}

/* GoogleTest dumps what it cannot print. Up to four bytes are an enum; more may hold addresses. */
static bool take_byte_dump(struct normaliser *state, struct span size)
{
	const char *end = span_starts(state->rest, "-byte object <")
				  ? memchr(state->rest.data, '>', state->rest.len)
				  : NULL;
	struct span dump;

	if (!end)
		return false;
	dump = take(state, (size_t)(end + 1 - state->rest.data));
	buf_add(state->out, size);
	buf_add(state->out, size.len == 1 && size.data[0] <= '4' ? dump : span_of("-byte object"));
	return true;
}

static size_t unit_length(struct span text)
{
	static const char *const units[] = {
		"B",   "KB",   "kB",   "MB",     "GB",      "TB",           "KiB", "MiB",
		"GiB", "TiB",  "byte", "bytes",  "ns",      "us",           "ms",  "s",
		"sec", "secs", "msec", "second", "seconds", "milliseconds", "min"};
	size_t gap = span_starts(text, " ");
	struct span word = {text.data + gap, run_length(text, gap, is_word_byte) - gap};

	for (size_t i = 0; word.len && i < COUNT_OF(units); i++)
		if (units[i][0] == word.data[0] && span_equals(word, units[i]))
			return gap + word.len;
	return 0;
}

static size_t number_length(struct span text)
{
	size_t at = run_length(text, 0, is_word_byte);

	if (at < text.len && text.data[at] == '.' && is_digit(text.data[at - 1]))
		at = run_length(text, at + 1, is_word_byte);
	if (at + 1 < text.len && (text.data[at - 1] | 0x20) == 'e' && strchr("+-", text.data[at]) &&
	    is_digit(text.data[at + 1]))
		at = run_length(text, at + 1, is_digit);
	return at;
}

/* bash says "line 3:  900 Aborted", and in a container the ids of processes are small. */
static bool is_id(const struct normaliser *state)
{
	static const char *const line_words[] = {" line #", NULL};

	return follows_any(written(state), id_words) ||
	       (follows_any(written(state), line_words) && state->rest.len > 1 &&
		state->rest.data[0] == ' ' && isupper((unsigned char)state->rest.data[1]));
}

static void take_number(struct normaliser *state)
{
	struct span before = written(state), number = take(state, number_length(state->rest));
	size_t digits = run_length(number, 0, is_digit), unit = unit_length(state->rest);
	bool ends_sentence = digits + 1 == number.len && number.data[digits] == '.';
	bool small = (digits == number.len || ends_sentence) && digits < SHORTEST_ID && !unit;
	bool in_time_or_place = (before.len && before.data[before.len - 1] == ':') ||
				(state->rest.len > 1 && state->rest.data[0] == ':' &&
				 is_digit(state->rest.data[1]));

	if (take_byte_dump(state, number))
		return;
	if (state->numbers == NUMBERS_KEPT || (small && ((state->numbers == NUMBERS_SMALL_KEPT &&
							  !in_time_or_place && !is_id(state)) ||
							 follows_code_word(state)))) {
		buf_add(state->out, number);
		return;
	}
	take(state, unit);
	put_value(state);
}

static bool starts_with_uuid(struct span text)
{
	for (size_t i = 0; i < UUID_LENGTH; i++)
		if (i >= text.len || (i == 8 || i == 13 || i == 18 || i == 23
					      ? text.data[i] != '-'
					      : !isxdigit((unsigned char)text.data[i])))
			return false;
	return true;
}

static bool looks_random(struct span part)
{
	size_t digits = 0, hexadecimal = 0, capitals = 0;

	if (part.len < SHORTEST_HASH)
		return false;
	for (size_t i = 0; i < part.len; i++) {
		digits += is_digit(part.data[i]);
		hexadecimal += isxdigit((unsigned char)part.data[i]) != 0;
		capitals += isupper((unsigned char)part.data[i]) != 0;
	}
	return hexadecimal == part.len || (part.len >= SHORTEST_RANDOM_NAME && digits && !capitals);
}

/* Digits belong to a name, as in float16, unless there are enough of them for an id. */
static void put_name_part(struct normaliser *state, struct span part)
{
	size_t letters = part.len;

	while (letters && is_digit(part.data[letters - 1]))
		letters--;
	if (looks_random(part))
		letters = 0;
	else if (part.len - letters < SHORTEST_ID)
		letters = part.len;
	buf_append(state->out, part.data, letters);
	if (letters < part.len)
		buf_putc(state->out, '#');
}

static unsigned non_finite_word(struct span word)
{
	if (word.len == 3 && strncasecmp(word.data, "nan", 3) == 0)
		return SEEN_NAN;
	return (word.len == 3 || word.len == 8) && strncasecmp(word.data, "infinity", word.len) == 0
		       ? SEEN_INFINITY
		       : 0;
}

static void take_word(struct normaliser *state)
{
	struct span word = take(state, run_length(state->rest, 0, is_word_byte)), part;
	unsigned seen = non_finite_word(word);

	state->seen |= seen;
	if (state->numbers == NUMBERS_KEPT || (!seen && word.len < SHORTEST_ID)) {
		buf_add(state->out, word);
	} else if (seen || (looks_random(word) && !memchr(word.data, '_', word.len))) {
		put_value(state);
	} else if (span_starts(word, "tmp") && word.len == strlen("tmpXXXXXXXX")) {
		buf_puts(state->out, "<tmp>");
	} else {
		for (bool first = true; span_split(&word, '_', &part); first = false) {
			buf_puts(state->out, first ? "" : "_");
			put_name_part(state, part);
		}
	}
}

static void take_path(struct normaliser *state, const char *root)
{
	size_t root_len = root ? strlen(root) : 0;
	struct span path = {state->rest.data, run_length(state->rest, 0, is_path_byte)};

	if (root_len > 1 && span_starts(state->rest, root) &&
	    (state->rest.len == root_len || state->rest.data[root_len] == '/' ||
	     !is_path_byte(state->rest.data[root_len]))) {
		take(state, root_len);
		buf_putc(state->out, '.');
	} else if (span_find(path, "...")) {
		/* What is left of a shortened path depends on the length of the checkout's. */
		take(state, path.len);
		buf_puts(state->out, "<path>");
	} else if (span_find(path, "/tmp") || span_starts(path, "/dev/shm/") ||
		   span_find(path, "/pytest-of-")) {
		take(state, path.len);
		buf_puts(state->out, "<tmp>");
	} else {
		/* Installed files move between machines, so only the name counts. */
		take(state,
		     (size_t)((const char *)memrchr(path.data, '/', path.len) - path.data) + 1);
	}
}

/* The length of a Python set of strings that starts the text, or 0. */
static size_t string_set_length(struct span text)
{
	size_t at = 1;

	while (at < text.len && text.data[at] == '\'') {
		const char *quote = memchr(text.data + at + 1, '\'', text.len - at - 1);
		struct span after =
			quote ? span_from(text, (size_t)(quote + 1 - text.data)) : span_of("");

		if (span_starts(after, "}"))
			return text.len - after.len + 1;
		if (!span_take(&after, ", "))
			break;
		at = text.len - after.len;
	}
	return 0;
}

/* A set's order follows the hash seed, which differs from run to run. */
static void take_string_set(struct normaliser *state, const char *root)
{
	struct span set = take(state, string_set_length(state->rest)), item;
	struct strvec items = {0};

	for (bool quoted = false; span_split(&set, '\'', &item); quoted = !quoted) {
		struct buf plain = {0};

		if (!quoted)
			continue;
		state->seen |= text_normalise(&plain, item, root, state->numbers);
		strvec_push(&items, buf_string(&plain));
		buf_release(&plain);
	}
	strvec_sort(&items);
	buf_putc(state->out, '{');
	strvec_join(&items, ", ", state->out);
	buf_putc(state->out, '}');
	strvec_release(&items);
}

unsigned text_normalise(struct buf *out, struct span text, const char *root, enum numbers numbers)
{
	struct normaliser state = {out, out->len, span_trim(text), numbers, 0};
	char previous = ' ';

	while (state.rest.len) {
		char c = state.rest.data[0];

		if (c == '/' && strchr(" \t'\"`=([<:,", previous) && state.rest.len > 1 &&
		    is_path_byte(state.rest.data[1])) {
			take_path(&state, root);
		} else if (is_word_byte(c) && starts_with_uuid(state.rest)) {
			take(&state, UUID_LENGTH);
			put_value(&state);
		} else if (c == '{' && string_set_length(state.rest)) {
			take_string_set(&state, root);
		} else if (is_digit(c)) {
			take_number(&state);
		} else if (is_word_byte(c)) {
			take_word(&state);
		} else {
			take(&state, 1);
			if ((unsigned char)c > ' ')
				buf_putc(out, c);
			else if ((unsigned char)previous > ' ')
				buf_putc(out, ' ');
		}
		previous = state.rest.data[-1];
	}
	return state.seen;
}

void text_relative(struct buf *out, struct span text, const char *root)
{
	const char *found;

	while (root && strlen(root) > 1 && (found = span_find(text, root))) {
		struct span after = span_from(text, (size_t)(found - text.data) + strlen(root));
		bool after_flag = found - text.data >= 2 && found[-2] == '-'; /* as in -I/src */
		bool whole = (found == text.data || after_flag || !is_word_byte(found[-1])) &&
			     (!after.len || after.data[0] == '/' || !is_path_byte(after.data[0]));

		buf_append(out, text.data, (size_t)(found - text.data));
		buf_puts(out, whole ? "." : root);
		text = after;
	}
	buf_add(out, text);
}

void text_mask_commit(struct buf *text, const char *commit)
{
	struct span rest = buf_span(text);
	struct buf masked = {0};
	char start[SHORTEST_COMMIT + 1];
	const char *found;

	if (!commit || snprintf(start, sizeof(start), "%s", commit) < SHORTEST_COMMIT)
		return;
	while ((found = span_find(rest, start))) {
		buf_append(&masked, rest.data, (size_t)(found - rest.data));
		buf_puts(&masked, "0000000a");
		rest = span_from(rest, (size_t)(found - rest.data));
		for (const char *digit = commit; *digit && rest.len && *digit == rest.data[0];
		     digit++)
			rest = span_from(rest, 1);
	}
	buf_add(&masked, rest);
	buf_release(text);
	*text = masked;
}

void text_sort_items(struct buf *text)
{
	struct span rest = buf_span(text), line;
	struct strvec items = {0};
	struct buf sorted = {0};

	while (span_split(&rest, '\n', &line)) {
		strvec_push_owned(&items, span_dup(line));
		if (span_starts(line, "  {") && span_starts(rest, "  {"))
			continue;
		strvec_sort(&items);
		strvec_join(&items, "\n", &sorted);
		buf_puts(&sorted, rest.len ? "\n" : "");
		strvec_release(&items);
	}
	buf_release(text);
	*text = sorted;
}
