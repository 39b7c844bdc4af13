#include "frameworks/described/described.h"

static const struct {
	const char *name;
	enum group group;
} groups[] = {{"test", GROUP_TEST},   {"module", GROUP_MODULE},     {"file", GROUP_FILE},
	      {"line", GROUP_LINE},   {"function", GROUP_FUNCTION}, {"message", GROUP_MESSAGE},
	      {"value", GROUP_VALUE}, {"expected", GROUP_EXPECTED}, {"code", GROUP_CODE}};

bool line_match(struct line_reader *reader, const struct line_rules *rules, unsigned meanings,
		struct span line)
{
	VEC_EACH (rule, rules)
		if (meanings & 1U << rule->means &&
		    regex_match(&rule->match, line, &reader->match)) {
			reader->rule = rule;
			return true;
		}
	return false;
}

char *line_fill(const struct line_reader *reader, const char *template)
{
	struct strvec values = {0};
	char *text;

	if (!template)
		return span_dup(reader->match.groups[GROUP_TEST]);
	for (size_t i = 0; i < COUNT_OF(groups); i++)
		strvec_pushf(&values, "%s=%.*s", groups[i].name,
			     SPAN_ARGS(reader->match.groups[groups[i].group]));
	text = template_fill(template, &values);
	strvec_release(&values);
	return text ? text : xstrdup("");
}

char *line_section(const struct line_reader *reader)
{
	const char *separator = reader->description->separator;
	struct buf name = {0};

	strvec_join(&reader->path, separator ? separator : "/", &name);
	return buf_detach(&name);
}

char *line_full_name(const struct line_reader *reader, const char *template)
{
	const char *separator = reader->description->separator;
	char *name = line_fill(reader, template), *section = line_section(reader);

	if (*name && *section)
		string_replace(&name,
			       xasprintf("%s%s%s", section, separator ? separator : "/", name));
	free(section);
	return name;
}

void line_move(struct line_reader *reader)
{
	enum line_meaning means = reader->rule->means;

	if (means == LINE_SECTION)
		strvec_release(&reader->path);
	if (means == LINE_SECTION || means == LINE_ENTER)
		strvec_push_owned(&reader->path, line_fill(reader, reader->rule->name));
	else if (means == LINE_LEAVE && reader->path.len)
		strvec_remove(&reader->path, reader->path.len - 1);
}

int line_number(const struct line_reader *reader, enum group group)
{
	char *digits = span_dup(reader->match.groups[group]);
	int number = 0;

	string_to_int(digits, &number);
	free(digits);
	return number;
}

enum ending described_outcome(const struct description *description, const char *word)
{
	VEC_EACH (outcome, &description->outcomes)
		if (string_equals(outcome->name, word))
			return outcome->ending;
	return ENDING_FAILED;
}
