/*
 * A prefix is a row of fields that nearly all neighbouring lines start with. Programs repeat their
 * own words too, so it must look like a stamp or a label, or stand before blank or indented lines.
 */
#include "diagnose/log_prefix.h"

#include "base/strmap.h"
#include "base/text.h"

#include <ctype.h>

enum {
	MOST_LINES = 32,
	FEWEST_LINES = 3,
	MANY_LINES = 6,
	LINES_BEFORE = 12,
	REACH = 8192, /* bytes either way */
	LONGEST_START = 300,
	LONGEST_FIELD = 100,
	SHORTEST_CLOCK = 6 /* digits; fewer are a count */
};

struct field_text {
	struct span word;
	char mark;
	size_t gap;
};

/* The lines that still agree, each without the fields found so far. */
struct survey {
	struct stacks *stacks;
	struct span lines[MOST_LINES];
	size_t count, needed;
};

static size_t spaces_at(struct span text)
{
	size_t count = 0;

	while (count < text.len && (text.data[count] == ' ' || text.data[count] == '\t'))
		count++;
	return count;
}

static struct field_text read_field(struct span text)
{
	static const char opening[] = "[(<{", closing[] = "])>}";
	const char *bracket = text.len && *text.data ? strchr(opening, *text.data) : NULL;
	size_t most = MIN(text.len, LONGEST_FIELD), len = 0, gap;
	const char *end = bracket ? memchr(text.data, closing[bracket - opening], most) : NULL;
	struct field_text field = {0};

	len = end ? (size_t)(end + 1 - text.data) : 0;
	while ((!end || span_starts(span_from(text, len), ":")) && len < most &&
	       !isspace((unsigned char)text.data[len]))
		len++;
	gap = spaces_at(span_from(text, len));
	if (len && span_starts(span_from(text, len + gap), "|"))
		len += gap + 1;
	field.word = (struct span){text.data, len < LONGEST_FIELD ? len : 0};
	field.gap = spaces_at(span_from(text, len));
	if (len && strchr("])>}|:", text.data[len - 1]))
		field.mark = text.data[len - 1];
	return field;
}

uint64_t shape_of(struct span text)
{
	uint64_t hash = HASH_START;

	for (size_t i = 0; i < text.len; i++)
		if ((text.data[i] < '0' || text.data[i] > '9') && text.data[i] != ' ')
			hash = hash * 31 + (unsigned char)text.data[i];
	return hash | 1;
}

static size_t count_bytes(struct span word, int (*counts)(int))
{
	size_t count = 0;

	for (size_t i = 0; i < word.len; i++)
		count += counts((unsigned char)word.data[i]) != 0;
	return count;
}

static bool is_stamp(struct span word)
{
	size_t digits = count_bytes(word, isdigit);

	/* A build's progress, as in [17/240], is none. */
	if (memchr(word.data, '/', word.len) == memrchr(word.data, '/', word.len) &&
	    span_find(word, "/"))
		return false;
	return digits > 2 * count_bytes(word, isalpha) &&
	       (digits >= SHORTEST_CLOCK || (digits > 2 && (memchr(word.data, '.', word.len) ||
							    memchr(word.data, ':', word.len - 1))));
}

/* As in "a.cu:12:" or "a.cu(12):", with which a line's own text often starts. */
static bool is_place(struct span word)
{
	const char *dot = memrchr(word.data, '.', word.len), *end = word.data + word.len;
	const char *after = dot ? dot + 1 : end;

	while (after < end && isalpha((unsigned char)*after))
		after++;
	return dot && after > dot + 1 && after + 1 < end && strchr(":(", *after) &&
	       !strchr("[(<{", *word.data);
}

/*
 * What a pattern looks for belongs to the line, as the sanitizer's row of signs does. So does the
 * file or the function that a program names before its words.
 */
static bool is_content(const struct stacks *stacks, struct field_text field)
{
	struct span word = field.word, spaced = {word.data, word.len + field.gap};
	bool is_path = span_find(word, "/");

	if (!word.len || is_place(word))
		return true;
	if (field.mark == ':' && !strchr("[(", *word.data) && (is_path || span_find(word, "_")))
		return true;
	return field.mark != '|' && !span_starts(word, ">>") && !is_path &&
	       sieve_skip(stacks->pattern_sieve, spaced) < spaced.len;
}

static bool fits(const struct prefix_field *known, struct field_text field)
{
	return field.word.len && field.mark == known->mark &&
	       (!known->shape || shape_of(field.word) == known->shape);
}

static bool is_label(struct field_text field)
{
	return is_stamp(field.word) || (field.mark && field.mark != ':') ||
	       (field.mark && count_bytes(field.word, isdigit));
}

/* Which of the lines has the most frequent word, and how many words there are. */
static size_t commonest(const uint64_t *hashes, size_t count, size_t *distinct)
{
	size_t best = 0, most = 0;

	*distinct = 0;
	for (size_t i = 0; i < count; i++) {
		size_t same = 0;

		for (size_t other = i; other < count; other++)
			same += hashes[other] == hashes[i];
		*distinct += same == 1;
		best = same > most ? i : best;
		most = MAX(most, same);
	}
	return best;
}

/* Keeps the lines that start with the field, and takes it off them. */
static void narrow(struct survey *survey, struct prefix_field *known)
{
	size_t kept = 0;

	known->gap = SIZE_MAX;
	for (size_t i = 0; i < survey->count; i++) {
		struct field_text field = read_field(survey->lines[i]);

		if (!fits(known, field) || is_content(survey->stacks, field))
			continue;
		survey->lines[kept++] = span_from(survey->lines[i], field.word.len);
		if (field.word.len + field.gap < survey->lines[i].len)
			known->gap = MIN(known->gap, field.gap);
	}
	survey->count = kept;
	for (size_t i = 0; i < kept; i++)
		survey->lines[i] =
			span_from(survey->lines[i], MIN(known->gap, survey->lines[i].len));
}

/* Only a tool that wraps a program's output labels its blank lines and its indented ones. */
static bool wraps_whole_lines(const struct survey *survey)
{
	for (size_t i = 0; i < survey->count; i++)
		if (!survey->lines[i].len || spaces_at(survey->lines[i]) > 1)
			return true;
	return false;
}

/* "name:" may be a program's own word, unless it never leaves it out or another's prefix follows.
 */
static bool is_writers_name(const struct survey *survey, size_t all)
{
	struct match match;

	for (size_t i = 0; i < survey->count; i++)
		if (stacks_match_prefix(survey->stacks, survey->lines[i], &match))
			return true;
	return survey->count == all && all >= MANY_LINES;
}

/* Adds the next field to `prefix`, and gives its usual text; without a word if there is none. */
static struct field_text learn_field(struct learnt_prefix *prefix, struct survey *survey)
{
	struct prefix_field *known = &prefix->fields[prefix->count];
	uint64_t hashes[MOST_LINES];
	struct field_text usual;
	size_t distinct, at;
	bool repeats;

	for (size_t i = 0; i < survey->count; i++)
		hashes[i] = hash_bytes(HASH_START, read_field(survey->lines[i]).word);
	at = commonest(hashes, survey->count, &distinct);
	usual = read_field(survey->lines[at]);
	repeats = distinct <= MAX(survey->count / 3, 1);
	if (!usual.word.len || (!repeats && !is_stamp(usual.word)))
		return (struct field_text){0};
	*known = (struct prefix_field){.mark = usual.mark, .is_stamp = is_stamp(usual.word)};
	if (!usual.mark || known->is_stamp || (distinct == 1 && usual.mark == ':')) {
		known->shape = shape_of(usual.word);
	} else if (!prefix->writer_field) {
		prefix->writer_field = prefix->count + 1;
		prefix->main_writer = hashes[at];
	}
	narrow(survey, known);
	return survey->count >= survey->needed ? usual : (struct field_text){0};
}

static void learn_fields(struct learnt_prefix *prefix, struct survey *survey)
{
	struct learnt_prefix longer = *prefix;
	size_t all = survey->count;

	while (longer.count < MOST_PREFIX_FIELDS) {
		struct field_text field = learn_field(&longer, survey);

		if (!field.word.len)
			break;
		longer.count++;
		if (is_label(field) || wraps_whole_lines(survey) ||
		    (field.mark == ':' && is_writers_name(survey, all)))
			*prefix = longer;
	}
}

static struct span lines_around(struct span log, size_t at)
{
	size_t start = at, floor = at - MIN(at, REACH);

	for (int i = 0; i <= LINES_BEFORE && start > floor; i++) {
		const char *newline = memrchr(log.data + floor, '\n', start - floor);

		start = newline ? (size_t)(newline - log.data) : floor;
	}
	return (struct span){log.data + start, MIN(log.len, at + REACH) - start};
}

void prefix_learn(struct learnt_prefix *prefix, struct stacks *stacks, struct span log, size_t at)
{
	struct span rest = lines_around(log, at), line;
	struct survey survey = {.stacks = stacks};
	struct buf cleaned[MOST_LINES] = {0};
	size_t margin = SIZE_MAX;
	struct match match;

	*prefix = (struct learnt_prefix){0};
	while (survey.count < MOST_LINES && span_split(&rest, '\n', &line)) {
		buf_truncate(&cleaned[survey.count], 0);
		text_clean(&cleaned[survey.count], utf8_head(line, LONGEST_START));
		line = buf_span(&cleaned[survey.count]);
		if (stacks_match_prefix(stacks, line, &match))
			line = span_from(line, match.whole.len);
		line = span_trim_end(line);
		if (line.len) {
			survey.lines[survey.count++] = line;
			margin = MIN(margin, spaces_at(line));
		}
	}
	if (survey.count >= FEWEST_LINES) {
		prefix->margin = margin;
		survey.needed = survey.count - survey.count / 6;
		for (size_t i = 0; i < survey.count; i++)
			survey.lines[i] = span_from(survey.lines[i], margin);
		learn_fields(prefix, &survey);
	}
	for (size_t i = 0; i < MOST_LINES; i++)
		buf_release(&cleaned[i]);
}

/* Indentation that a line turns out not to have was the text's own. */
static struct span after_gap(struct span text, size_t *gap)
{
	size_t spaces = spaces_at(text);

	if (spaces < text.len)
		*gap = MIN(*gap, spaces);
	return span_from(text, MIN(*gap, spaces));
}

/* A label's large numbers count as process ids, unless they are values as in [size=16384]. */
static bool says_more_than_label(struct field_text field)
{
	return count_bytes(field.word, isalpha) &&
	       (!field.mark || memchr(field.word.data, '=', field.word.len));
}

static void extend(struct span *stretch, struct span last)
{
	stretch->data = stretch->data ? stretch->data : last.data;
	stretch->len = (size_t)(last.data - stretch->data) + last.len;
}

bool prefix_take(struct learnt_prefix *prefix, const struct stacks *stacks, struct span *text,
		 struct prefix_names *names)
{
	struct prefix_names found = {0};
	struct span rest;

	if (!prefix->count && !prefix->margin)
		return false;
	rest = after_gap(*text, &prefix->margin);
	for (size_t i = 0; i < prefix->count && rest.len; i++) {
		struct field_text field = read_field(rest);
		struct prefix_field *known = &prefix->fields[i];

		if (!fits(known, field) || (!known->shape && is_content(stacks, field)))
			return false;
		if (i + 1 == prefix->writer_field &&
		    hash_bytes(HASH_START, field.word) != prefix->main_writer)
			found.writer = field.word;
		if (!known->is_stamp && says_more_than_label(field))
			extend(&found.words, field.word);
		if (known->mark && !known->is_stamp)
			extend(&found.label, field.word);
		rest = after_gap(span_from(rest, field.word.len), &known->gap);
	}
	*text = rest;
	*names = found;
	return true;
}

bool take_alike(struct span *text, const char *known)
{
	size_t at = 0;

	while (*known) {
		bool has_more = at < text->len;

		if (has_more && *known == text->data[at]) {
			known++;
			at++;
		} else if (isdigit((unsigned char)*known)) {
			known++;
		} else if (has_more && isdigit((unsigned char)text->data[at])) {
			at++;
		} else {
			return false;
		}
	}
	*text = span_from(*text, at);
	return true;
}
