#include "config/regex.h"

#include "base/text.h"

#include <ctype.h>
#include <pcre2.h>

/* Logs are hostile, so a match that backtracks this much is given up. */
enum {
	STEP_LIMIT = 100000
};

struct named_group {
	enum group group;
	int number;
};

struct compiled_regex {
	pcre2_code *code;
	pcre2_match_data *data;
	pcre2_match_context *limits;
	bool jit;
	VEC(struct named_group) groups; /* a name may occur several times */
};

static const char *const group_names[] = {
	"message",  "type",     "check",      "file",    "line",   "kernel",  "block",
	"thread",   "rank",     "function",   "module",  "offset", "index",   "error",
	"value",    "expected", "code",       "test",    "stream", "warning", "switch",
	"failures", "score",    "mismatches", "seconds", NULL};

/* A path starts a word. It may hold spaces only where it is absolute and starts the line. */
static const char path_expression[] =
	"(?:^/[^:\"'()]++|(?<![^\\s\"'(\\[=`])(?:[A-Za-z]:)?[^\\s:\"'()\\[\\]=`]++)";
static const char number_expression[] =
	"(?:[-+]?(?:(?:\\d++\\.?\\d*+|\\.\\d++)(?:[eE][-+]?\\d++)?|(?i:nan|inf)\\b))";

static void expand(struct buf *out, struct span source)
{
	while (source.len) {
		if (span_take(&source, "{path}")) {
			buf_puts(out, path_expression);
		} else if (span_take(&source, "{number}")) {
			buf_puts(out, number_expression);
		} else {
			buf_putc(out, source.data[0]);
			source = span_from(source, 1);
		}
	}
}

static int number_groups(struct compiled_regex *compiled, struct error *err)
{
	uint32_t count, entry_size;
	const unsigned char *entry;

	pcre2_pattern_info(compiled->code, PCRE2_INFO_NAMECOUNT, &count);
	pcre2_pattern_info(compiled->code, PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
	pcre2_pattern_info(compiled->code, PCRE2_INFO_NAMETABLE, (void *)&entry);
	for (; count--; entry += entry_size) {
		const char *name = (const char *)entry + 2;
		int group = string_index(group_names, name);

		if (group < 0) {
			const char *nearest = nearest_word(name, group_names);

			return error_set(err, ERR_USAGE, "unknown group <%s>%s%s%s", name,
					 nearest ? "; did you mean <" : "", nearest ? nearest : "",
					 nearest ? ">?" : "");
		}
		VEC_PUSH(&compiled->groups, (struct named_group){group, entry[0] << 8 | entry[1]});
	}
	return 0;
}

int regex_compile(struct regex *regex, struct error *err)
{
	struct compiled_regex *compiled = xcalloc(1, sizeof(*compiled));
	struct buf source = {0};
	PCRE2_UCHAR reason[256];
	PCRE2_SIZE offset;
	int code;

	regex_forget(regex);
	regex->compiled = compiled;
	expand(&source, span_of(regex->source));
	compiled->code = pcre2_compile((PCRE2_SPTR)buf_string(&source), source.len, PCRE2_DUPNAMES,
				       &code, &offset, NULL);
	buf_release(&source);
	if (!compiled->code) {
		pcre2_get_error_message(code, reason, sizeof(reason));
		return error_set(err, ERR_USAGE, "invalid regular expression: %s", (char *)reason);
	}
	compiled->jit = pcre2_jit_compile(compiled->code, PCRE2_JIT_COMPLETE) == 0;
	compiled->data = pcre2_match_data_create_from_pattern(compiled->code, NULL);
	compiled->limits = pcre2_match_context_create(NULL);
	if (compiled->limits)
		pcre2_set_match_limit(compiled->limits, STEP_LIMIT);
	return number_groups(compiled, err);
}

bool regex_match(struct regex *regex, struct span text, struct match *match)
{
	const struct compiled_regex *compiled;
	const PCRE2_SIZE *ends;
	int filled;

	if (!regex->compiled)
		regex_compile(regex, NULL);
	compiled = regex->compiled;
	if (!compiled->data)
		return false;
	text.data = text.data ? text.data : "";
	filled = (compiled->jit ? pcre2_jit_match
				: pcre2_match)(compiled->code, (PCRE2_SPTR)text.data, text.len, 0,
					       0, compiled->data, compiled->limits);
	if (filled <= 0)
		return false;
	ends = pcre2_get_ovector_pointer(compiled->data);
	*match = (struct match){.whole = {text.data + ends[0], ends[1] - MIN(ends[0], ends[1])}};
	VEC_EACH (named, &compiled->groups) {
		int number = named->number;

		if (number < filled && ends[2 * number] != PCRE2_UNSET)
			match->groups[named->group] =
				(struct span){text.data + ends[2 * number],
					      ends[2 * number + 1] - ends[2 * number]};
	}
	return true;
}

bool regex_may_begin(struct regex *regex, struct span start)
{
	if (!regex->compiled)
		regex_compile(regex, NULL);
	return !regex->compiled->data ||
	       pcre2_match(regex->compiled->code, (PCRE2_SPTR)start.data, start.len, 0,
			   PCRE2_PARTIAL_HARD, regex->compiled->data,
			   regex->compiled->limits) != PCRE2_ERROR_NOMATCH;
}

bool regex_match_any(const struct regex_list *list, struct span text)
{
	struct match match;

	VEC_EACH (regex, list)
		if (regex_match(regex, text, &match))
			return true;
	return false;
}

/* `at` is on the opening bracket of a character class; gives its closing one. */
static const char *class_end(const char *at)
{
	at += at[1] == '^' ? 2 : 1;
	for (at += *at == ']'; *at && *at != ']'; at++)
		if (*at == '\\' && at[1])
			at++;
		else if (string_starts(at, "[:") && strstr(at, ":]"))
			at = strstr(at, ":]") + 1;
	return at;
}

/* Steps over one element. Gives its byte if it is a plain one, else 0. */
static char take_element(const char **cursor, int *depth)
{
	const char *at = *cursor;
	char literal = 0;

	if (*at == '\\' && at[1]) {
		at++;
		if (!isalnum((unsigned char)*at))
			literal = *at;
		else if (!strchr("bBdDsSwWhtAzZK", *at))
			at += strlen(at); /* it takes arguments, so what follows is not plain */
	} else if (*at == '[') {
		at = class_end(at);
	} else if (*at == '{') {
		at += strcspn(at, "}");
	} else if (*at == '(' || *at == ')') {
		*depth += *at == '(' ? 1 : -1;
	} else if (!strchr(".^$*+?|", *at)) {
		literal = *at;
	}
	*cursor = at + (*at != '\0');
	return literal;
}

static bool is_optional(const char *after)
{
	return *after == '?' || *after == '*' ||
	       (*after == '{' && (isdigit((unsigned char)after[1]) || after[1] == ','));
}

static bool sets_options(const char *at)
{
	return string_starts(at, "(?") && at[2 + strspn(at + 2, "imnsxJU^-")] == ')';
}

/* The length of what opens a group whose contents must match as they are; 0 for any other. */
static size_t plain_group_opening(const char *at)
{
	if (*at != '(' || at[1] == '*')
		return 0;
	if (string_starts(at, "(?<") && isalpha((unsigned char)at[3]) && strchr(at, '>'))
		return strcspn(at, ">") + 1;
	return at[1] != '?' ? 1 : at[2] == ':' ? 3 : 0;
}

static void keep_longer(struct buf *longest, const struct buf *text)
{
	if (text->len <= longest->len)
		return;
	buf_truncate(longest, 0);
	buf_add(longest, buf_span(text));
}

/* Reads up to the end of the group that *at is in. False if an option makes all of it uncertain. */
static bool scan_group(const char **at, struct buf *longest)
{
	struct buf run = {0};
	bool certain = true, has_choice = false;

	for (int depth = 0; certain && **at && (depth || **at != ')');) {
		size_t opening = depth ? 0 : plain_group_opening(*at);
		char literal = 0;

		certain = !sets_options(*at);
		has_choice |= !depth && **at == '|';
		if (opening) {
			buf_truncate(&run, 0);
			*at += opening;
			certain = scan_group(at, &run);
			*at += **at == ')';
			if (!is_optional(*at))
				keep_longer(longest, &run);
		} else {
			literal = take_element(at, &depth);
		}
		if (literal && !depth && !is_optional(*at))
			buf_putc(&run, literal);
		else
			buf_truncate(&run, 0);
		keep_longer(longest, &run);
	}
	if (has_choice || !certain)
		buf_truncate(longest, 0);
	buf_release(&run);
	return certain;
}

void regex_required_text(const struct regex *regex, struct buf *out)
{
	const char *at = regex->source;

	scan_group(&at, out);
}

void regex_forget(struct regex *regex)
{
	if (!regex->compiled)
		return;
	pcre2_match_context_free(regex->compiled->limits);
	pcre2_match_data_free(regex->compiled->data);
	pcre2_code_free(regex->compiled->code);
	VEC_RELEASE(&regex->compiled->groups);
	free(regex->compiled);
	regex->compiled = NULL;
}
