/*
 * What differs between two runs although it is steady within each, so that reruns cannot show it to
 * be noise: dates, hosts, versions, devices, addresses and places.
 */
#include "model/wording.h"

#include "base/strmap.h"

#include <ctype.h>

enum {
	SHORTEST_HASH = 8,
	SHORTEST_RANDOM_NAME = 20,
	SHORTEST_ID = 4, /* digits */
};

static const char months[] = "jan feb mar apr may jun jul aug sep sept oct nov dec january "
			     "february march april june july august september october november "
			     "december";
static const char days[] = "mon tue wed thu fri sat sun monday tuesday wednesday thursday friday "
			   "saturday sunday";
static const char devices[] = "gpu gpus device dev cuda ordinal rank local_rank device_id gpu_id";
static const char machines[] = "host* node* runner* pod worker* agent machine server ip vm";

/* The length of what fits `form` at the start, or 0. d is a digit, D several, x a hex digit. */
static size_t fit(struct span text, const char *form)
{
	size_t at = 0;

	for (; *form; form++) {
		int byte = at < text.len ? (unsigned char)text.data[at++] : 0;

		if ((*form | 0x20) == 'd' ? !isdigit(byte)
		    : *form == 'x'        ? !isxdigit(byte)
					  : byte != *form)
			return 0;
		while (*form == 'D' && at < text.len && isdigit((unsigned char)text.data[at]))
			at++;
	}
	return at;
}

static size_t count_of(struct span text, int (*belongs)(int))
{
	size_t count = 0;

	for (size_t i = 0; i < text.len; i++)
		count += belongs((unsigned char)text.data[i]) != 0;
	return count;
}

/* An address of four numbers is taken for a version too. */
static bool starts_version(struct span text)
{
	bool marked = span_take(&text, "v");
	size_t len = fit(text, "D.D"), more;
	int parts = 2;

	if (!len)
		return false;
	for (text = span_from(text, len); (more = fit(text, ".D")); parts++)
		text = span_from(text, more);
	if (span_take(&text, ".") || span_take(&text, "-"))
		return span_starts(text, "dev") || span_starts(text, "post") ||
		       span_starts(text, "rc") || fit(text, "D-gxxxxxxx") ||
		       (parts > 2 && text.data[-1] == '-');
	return marked || parts > 2 || span_starts(text, "+") || span_starts(text, "rc") ||
	       fit(text, "aD") || fit(text, "bD");
}

static bool starts_date(struct span text)
{
	return fit(text, "dddd-dd-dd") || fit(text, "20dd_dd_dd") || fit(text, "20ddddddT") ||
	       ((fit(text, "20dd0ddd") || fit(text, "20dd1ddd")) && !fit(text, "ddddddddd"));
}

static bool is_hash(struct span part)
{
	size_t digits = count_of(part, isdigit);

	/* Types, as in gemm_bf16bf16. */
	if (fit(part, "bfD") && (span_find(part, "16f") || span_find(part, "16bf")))
		return false;
	return part.len >= SHORTEST_HASH && digits < part.len &&
	       (count_of(part, isxdigit) == part.len ||
		(part.len >= SHORTEST_RANDOM_NAME && digits && !count_of(part, isupper)));
}

/* Digits belong to a name, as in float16. Many may be a size, or the number of a job or process. */
static enum meaning meaning_of_digits(struct span part)
{
	size_t letters = part.len;
	long number = 0;

	while (letters && isdigit((unsigned char)part.data[letters - 1]))
		letters--;
	if (part.len - letters < SHORTEST_ID)
		return word_is((struct span){part.data, letters}, devices) && letters < part.len
			       ? MEANING_AMBIENT
			       : MEANING_NAME;
	for (size_t i = letters; i < MIN(part.len, letters + 12); i++)
		number = 10 * number + part.data[i] - '0';
	return part.len - letters > SHORTEST_ID && number % 64 && number % 100 ? MEANING_AMBIENT
									       : MEANING_CHANCE;
}

static void add_part(struct wording *out, struct token token, struct span part,
		     enum meaning meaning)
{
	if (part.data != token.text.data)
		token.before.len = 0;
	token.text = part;
	token.hash = hash_bytes(HASH_START, part);
	token.meaning = meaning == MEANING_NAME ? token.meaning : meaning;
	VEC_PUSH(out, token);
}

/* In ckpt_x7k2.pt only one part is random, and the others still say which file it is. */
static void add_parts(struct wording *out, const struct token *token, struct span rest,
		      bool in_check)
{
	while (rest.len) {
		struct span part = {rest.data, 0};

		while (part.len < rest.len &&
		       (isalnum((unsigned char)rest.data[part.len]) || rest.data[part.len] & 0x80))
			part.len++;
		if (starts_version(rest) || starts_date(rest) ||
		    fit(rest, "xxxxxxxx-xxxx-xxxx-xxxx-")) {
			add_part(out, *token, rest, MEANING_AMBIENT);
			return;
		}
		if (span_starts(rest, "tmp") && rest.len >= strlen("tmpXXXXXXXX") &&
		    !isalnum(rest.len > 11 ? (unsigned char)rest.data[11] : 0))
			add_part(out, *token, part = (struct span){rest.data, 11}, MEANING_CHANCE);
		else if (is_hash(part)) /* a check may well compare the digest of a result */
			add_part(out, *token, part,
				 in_check && part.len == token->text.len ? MEANING_CHANCE
									 : MEANING_AMBIENT);
		else if (part.len)
			add_part(out, *token, part, meaning_of_digits(part));
		rest = span_from(rest, MIN(part.len + 1, rest.len));
	}
}

/* Kubernetes ends a pod's name with five of these characters. */
static bool ends_like_pod(struct span word)
{
	if (word.len < 7 || word.data[word.len - 6] != '-')
		return false;
	for (size_t i = word.len - 5; i < word.len; i++)
		if (!strchr("bcdfghjklmnpqrstvwxz2456789", word.data[i]))
			return false;
	return true;
}

static bool is_host(struct span word, struct span label)
{
	bool has_digit = count_of(word, isdigit) > 0, has_dash = span_find(word, "-") != NULL;

	if (span_find(word, "/") || span_find(word, "_"))
		return false;
	return ends_like_pod(word) || word_is(label, "host hostname") ||
	       ((has_digit || has_dash) &&
		word_is(label, "node runner pod machine server resolve")) ||
	       (has_digit && (word_has(word, machines) || (has_dash && word_is(label, "on")))) ||
	       (span_find(word, ".") && word_has(word, "internal local svc"));
}

static bool is_address(const struct token *token, struct span label)
{
	return token->text.len > strlen("0xffffffff") || word_is(label, "at address") ||
	       span_find(token->before, "+");
}

static void add_word(struct wording *out, struct token token, struct span label, unsigned flags)
{
	struct span word = token.text;

	if (word.data[0] == '/' && !span_find(word, "...")) {
		/* Installed and temporary files move, so only the name counts. */
		const char *slash = memrchr(word.data, '/', word.len);

		if (span_find(word, "/tmp") || span_starts(word, "/dev/shm/") ||
		    span_find(word, "/pytest-of-"))
			token.meaning = MEANING_CHANCE;
		token.text = word = span_from(word, (size_t)(slash + 1 - word.data));
		add_parts(out, &token, word, false);
	} else if (fit(word, "0") && word.len > 2 && word.data[1] == 'x') {
		add_part(out, token, word,
			 is_address(&token, label) ? MEANING_AMBIENT : MEANING_CHANCE);
	} else if ((span_find(word, "...") && (span_find(word, "/") || fit(word, "d"))) ||
		   is_host(word, label) || token.meaning == MEANING_AMBIENT) {
		/* What is left of a shortened path depends on the length of the checkout's. */
		add_part(out, token, word, MEANING_AMBIENT);
	} else {
		add_parts(out, &token, word, flags & WORDING_CHECK);
	}
}

static bool is_source_file(struct span word)
{
	const char *dot = word.len ? memrchr(word.data, '.', word.len) : NULL;

	return dot && word_is(span_from(word, (size_t)(dot + 1 - word.data)),
			      "c cc cpp cxx cu cuh h hpp hip inl py pyx rs go");
}

static bool is_timestamp(const struct token *number)
{
	static const double units[] = {1, 1e3, 1e6, 1e9};

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (number->value > 1.6e9 * units[i] && number->value < 2.1e9 * units[i] &&
		    (!number->is_whole || (int64_t)number->value % 100000))
			return true;
	return starts_date(number->text);
}

static bool is_ambient_number(const struct token *number, const struct token *previous)
{
	struct span label = previous && !token_starts_line(number) ? previous->text : span_of("");
	bool attached = !span_find(number->before, " ");

	if (number->is_list)
		return word_is(label, "gpus devices ranks pids");
	if (is_timestamp(number) || word_has(label, "version"))
		return true;
	if (!number->is_whole)
		return word_is(label,
			       "cuda cudnn nccl rocm driver python torch numpy capability") ||
		       span_equals(number->before, ":");
	return word_is(label, devices) ||
	       word_is(label, "pid tid ppid process thread worker port line lineno") ||
	       (number->value >= 1000 && word_has(label, "seed job run build")) ||
	       (attached && label.len &&
		(span_equals(number->before, ":") || span_equals(number->before, "<") ||
		 is_source_file(label)));
}

/* As in bash's "line 3:  900 Killed". */
static void mark_killed_processes(struct wording *wording)
{
	for (size_t at = 1; at + 1 < wording->len; at++) {
		struct token *token = &wording->items[at];

		if (token[-1].is_whole && token->is_whole && span_starts(token->before, ": ") &&
		    word_is(token[1].text, "killed terminated"))
			token->meaning = MEANING_AMBIENT;
	}
}

static bool is_name_of_date(const struct token *token)
{
	return isupper((unsigned char)token->text.data[0]) &&
	       (word_is(token->text, months) || word_is(token->text, days));
}

/* Whether two neighbours are parts of one date or time, as in "Tue Mar  4 12:30:01 2025". */
static bool joins_in_date(const struct token *token, const struct token *next)
{
	bool digits = isdigit((unsigned char)token->text.data[token->text.len - 1]) &&
		      isdigit((unsigned char)next->text.data[0]);

	if (token_starts_line(next) || next->before.len > 2)
		return false;
	if (is_name_of_date(token) || is_name_of_date(next))
		return (is_name_of_date(token) || token->is_whole) &&
		       (is_name_of_date(next) || next->is_whole);
	return (digits && span_equals(next->before, ":")) ||
	       (token->meaning == MEANING_AMBIENT &&
		((fit(next->text, "20dd") && next->text.len == 4) ||
		 word_is(next->text, "am pm utc gmt")));
}

static void mark_dates(struct wording *wording)
{
	for (struct token *token = wording->items; token + 1 < wording->items + wording->len;
	     token++) {
		struct token *next = token + 1, *last = token + 2;

		if (joins_in_date(token, next))
			token->meaning = next->meaning = MEANING_AMBIENT;
		if (last < wording->items + wording->len && token->is_whole &&
		    span_equals(next->before, "/") && span_equals(last->before, "/"))
			token->meaning = next->meaning = last->meaning = MEANING_AMBIENT;
	}
}

/* GoogleTest dumps what it cannot print. Up to four bytes are an enum; more may hold addresses. */
static bool starts_large_dump(const struct token *token)
{
	size_t len = fit(token->text, "D-byte");

	return len && (len > strlen("4-byte") || token->text.data[0] > '4');
}

void tokens_mark_ambient(struct wording *wording, unsigned flags)
{
	struct wording out = {0};
	bool in_dump = false;

	mark_dates(wording);
	mark_killed_processes(wording);
	VEC_EACH (each, wording) {
		struct token token = *each;
		const struct token *previous = each > wording->items ? each - 1 : NULL;

		in_dump &= !span_find(token.before, ">");
		if (in_dump || (token.is_number && (flags & WORDING_NO_NUMBERS ||
						    is_ambient_number(&token, previous))))
			token.meaning = MEANING_AMBIENT;
		in_dump |= starts_large_dump(&token);
		if (token.is_number)
			VEC_PUSH(&out, token);
		else
			add_word(&out, token,
				 previous && !token_starts_line(&token) ? previous->text
									: span_of(""),
				 flags);
	}
	VEC_RELEASE(wording);
	*wording = out;
}
