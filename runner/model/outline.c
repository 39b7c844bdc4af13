#include "model/outline.h"

static bool is_decorator(struct span line)
{
	return span_starts(line, "@") || span_starts(line, "#[");
}

bool line_is_unindented(struct span line)
{
	return is_decorator(line) || (line.len && !strchr(" \t\r#/){", *line.data));
}

/* As in "def add(" and "void add(", but not "TEST(", "class A(" or "sizes = list(". */
static char *head_of(struct span decorators, struct span line)
{
	const char *bracket = span_find(line, "(");
	struct span name =
		span_trim((struct span){line.data, bracket ? (size_t)(bracket - line.data) : 0});

	if (!span_find(name, " ") || span_find(name, "=") || span_starts(name, "class ") ||
	    is_decorator(name))
		return NULL;
	return xasprintf("%.*s%.*s", SPAN_ARGS(decorators), SPAN_ARGS(name));
}

void outline_place_edits(struct span text, struct edit *edits, size_t count)
{
	struct definition definition = {0};
	struct buf decorators = {0};
	struct span line = {0};
	size_t at = 0;

	for (int number = 1; at < count; number++) {
		bool ended = !span_split(&text, '\n', &line);

		if (!ended && !line_is_unindented(line))
			continue;
		for (; at < count && (ended || edits[at].new_skip + edits[at].new_count < number);
		     at++)
			if (!edits[at].whole && !edits[at].unindented && definition.head)
				edits[at].within =
					(struct definition){xstrdup(definition.head),
							    definition.first_line, number - 1};
		if (ended)
			break;
		string_replace(&definition.head, head_of(buf_span(&decorators), line));
		definition.first_line = number;
		if (is_decorator(line))
			buf_printf(&decorators, "%.*s\n", SPAN_ARGS(line));
		else
			buf_truncate(&decorators, 0);
	}
	free(definition.head);
	buf_release(&decorators);
}
