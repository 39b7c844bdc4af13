#include "config/description_check.h"

#include "base/text.h"

static const char *const line_groups[] = {"test",    "module", "file",     "line", "function",
					  "message", "value",  "expected", "code", NULL};

size_t placeholder_length(const char *text, struct span *name)
{
	if (*text != '{')
		return 0;
	name->data = text + 1 + (text[1] == '?' || text[1] == '!');
	name->len = strspn(name->data, "abcdefghijklmnopqrstuvwxyz_");
	return name->len && name->data[name->len] == '}'
		       ? (size_t)(name->data - text) + name->len + 1
		       : 0;
}

/* Looks at a string, or at each string of an array. `node` may be NULL. */
static int check_placeholders(const struct reader *reader, const struct node *node,
			      const struct strvec *known)
{
	const char *text = node ? json_string_value(node->json) : NULL;
	struct buf names = {0};
	struct span name;

	for (; text && *text; text++) {
		bool found = !placeholder_length(text, &name);

		VEC_EACH (each, known)
			found = found || span_equals(name, *each);
		if (found)
			continue;
		strvec_join(known, ", ", &names);
		reader_fail(reader, node, "unknown placeholder {%.*s}; here there %s %s",
			    SPAN_ARGS(name), known->len == 1 ? "is only" : "are",
			    known->len ? names.data : "none");
		buf_release(&names);
		return -1;
	}
	if (node)
		VEC_EACH (item, &node->children)
			if (check_placeholders(reader, item, known))
				return -1;
	return 0;
}

static bool mentions(const struct strvec *words, const char *text)
{
	VEC_EACH (word, words)
		if (strstr(*word, text))
			return true;
	return false;
}

static int check_selection(const struct reader *reader, const struct node *node,
			   const struct strvec *words)
{
	struct strvec known = {0};
	int rc;

	strvec_push_each(&known, "id", "ids");
	rc = check_placeholders(reader, node, &known);
	strvec_release(&known);
	if (rc == 0 && node && !mentions(words, "{id}") && !mentions(words, "{ids}"))
		return reader_fail(reader, node, "\"%s\" needs {id} or {ids}", node->key);
	return rc;
}

static int check_groups(const struct reader *reader, const struct node *node,
			const struct line_rule *rule)
{
	static const char *const templates[] = {"name", "shown", "id", "outcome"};
	bool names_something = rule->means == LINE_SECTION || rule->means == LINE_ENTER ||
			       rule->means == LINE_TEST || rule->means == LINE_DISABLED ||
			       rule->means == LINE_START || rule->means == LINE_SKIP ||
			       rule->means == LINE_BLOCKED || rule->means == LINE_ACCOUNT;
	struct strvec groups = {0};
	int rc = 0;

	for (const char *const *group = line_groups; *group; group++) {
		char *opening = xasprintf("<%s>", *group);

		if (strstr(rule->match.source, opening))
			strvec_push(&groups, *group);
		free(opening);
	}
	for (size_t i = 0; rc == 0 && i < COUNT_OF(templates); i++)
		rc = check_placeholders(reader, node_member(node, templates[i]), &groups);
	if (rc == 0 && names_something && !rule->name && !strvec_contains(&groups, "test"))
		rc = reader_fail(reader, node,
				 "this line needs a group (?<test>...) or a \"name\"");
	strvec_release(&groups);
	return rc;
}

/* Gives -1, or whether one of the lines means `wanted`. */
static int check_lines(const struct reader *reader, const struct node *step,
		       const struct line_rules *rules, enum line_meaning wanted)
{
	bool found = false;

	for (size_t i = 0; i < rules->len; i++) {
		const struct node *node = &node_member(step, "lines")->children.items[i];
		const struct line_rule *rule = &rules->items[i];
		const struct node *means = node_member(node, "means");

		if (rule->means >= LINE_TEST && (rule->means < LINE_START) != (wanted == LINE_TEST))
			return reader_fail(reader, means, "no line of \"%s\" can mean \"%s\"",
					   step->key, json_string_value(means->json));
		if (check_groups(reader, node, rule) ||
		    check_selection(reader, node_member(node, "select"), &rule->select))
			return -1;
		found |= rule->means == wanted;
	}
	return found;
}

static int check_flags(const struct reader *reader, const struct node *list,
		       const struct description *description, struct strvec *placeholders)
{
	for (size_t i = 0; i < description->flags.len; i++) {
		const struct flag_rule *flag = &description->flags.items[i];
		const struct node *node = &list->children.items[i];

		VEC_EACH (name, &flag->names)
			if (**name != '-')
				return reader_fail(reader, node,
						   "the flag \"%s\" does not start with -", *name);
		if (!flag->value &&
		    (flag->use == FLAG_INCLUDES || flag->use == FLAG_EXCLUDES ||
		     flag->use == FLAG_STOPS || flag->match.source || flag->fallback))
			return reader_fail(reader, node, "this flag needs \"value\": true");
		if (flag->as)
			strvec_push_unique(placeholders, flag->as);
	}
	return 0;
}

static int check_words(const struct reader *reader, const struct node *node,
		       const struct strvec *known)
{
	static const char *const places[][2] = {{"list", "words"},       {"run", "words"},
						{"run", "first_words"},  {"report", "file"},
						{"run", "serial_words"}, {"copies", "from"},
						{"copies", "to"},        {"refusals", "when"}};

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		const struct node *outer = node_member(node, places[i][0]);

		if (!outer)
			continue;
		if (check_placeholders(reader, node_member(outer, places[i][1]), known))
			return -1;
		VEC_EACH (item, &outer->children)
			if (check_placeholders(reader, node_member(item, places[i][1]), known))
				return -1;
	}
	return 0;
}

static int check_steps(const struct reader *reader, const struct node *node,
		       const struct description *description)
{
	const struct node *list = node_member(node, "list"), *run = node_member(node, "run");
	const struct described_run *how = &description->run;
	int lists = check_lines(reader, list, &description->list.lines, LINE_TEST);
	int ends = lists < 0 ? -1 : check_lines(reader, run, &how->lines, LINE_END);

	if (ends < 0)
		return -1;
	if (!lists)
		return reader_fail(reader, list, "\"list\" needs a line that means \"test\"");
	if (!ends && !description->report.file)
		return reader_fail(
			reader, run,
			"\"run\" needs a line that means \"end\", or the runner a \"report\"");
	if (description->report.file && description->tests_run != TESTS_IN_CHILDREN)
		return reader_fail(reader, node_member(node, "report"),
				   "a \"report\" needs \"tests_run\": \"in-children\"");
	if (description->tests_run == TESTS_ON_THREADS && !how->serial_words.len)
		return reader_fail(reader, run, "tests on threads need \"serial_words\"");
	if (!how->events.test_ends != !mentions(&how->words, "{events}"))
		return reader_fail(reader, run,
				   "\"events\", and {events} in \"words\", go together");
	return 0;
}

int description_check(const struct reader *reader, const struct node *node,
		      const struct description *description)
{
	struct strvec known = {0};
	int rc;

	if (strcmp(description->name, "command") == 0)
		return reader_fail(reader, node_member(node, "name"),
				   "\"command\" is the name for a program that is one test");
	strvec_push_each(&known, "scratch", "events");
	rc = check_flags(reader, node_member(node, "flags"), description, &known) ||
	     check_words(reader, node, &known) || check_steps(reader, node, description) ||
	     check_selection(reader, node_member(node, "select"), &description->select) ||
	     check_selection(reader, node_member(node, "deselect"), &description->deselect);
	strvec_release(&known);
	return rc ? -1 : 0;
}
