/* A test that is a file of steps, as lit's are, stops at the first one that fails. */
#include "frameworks/described/described.h"

#include "base/files.h"

enum {
	FILE_LIMIT = 64 << 20
};

static struct span after(struct span text, struct span part)
{
	return span_from(text, (size_t)(part.data - text.data) + part.len);
}

static int count_matches(const struct regex *regex, struct span text)
{
	struct match match;
	int count = 0;

	for (; regex->source && regex_match((struct regex *)regex, text, &match) && match.whole.len;
	     text = after(text, match.whole))
		count++;
	return count;
}

static struct span from_line(struct span text, int line)
{
	struct span unused;

	while (--line > 0 && span_split(&text, '\n', &unused))
		;
	return text;
}

bool described_left_steps_out(const struct described_suite *suite, int test, struct span output)
{
	const struct described_steps *steps = &suite->description->steps;
	const char *file = suite->tests.items[test].file;
	char *path;
	struct line_reader reached = {0};
	struct buf text = {0};
	struct match match;
	bool left_out;
	int joins;

	if (!steps->in_file.source)
		return false;
	while (regex_match((struct regex *)&steps->reached, output, &match) && match.whole.len) {
		reached.match = match;
		output = after(output, match.whole);
	}
	if (!file)
		return reached.match.whole.len > 0;
	path = path_join(suite->setup->command->cwd, file);
	joins = count_matches(&steps->joins, reached.match.groups[GROUP_MESSAGE]);
	left_out =
		file_read(path, FILE_LIMIT, &text, NULL) != 0 ||
		count_matches(&steps->in_file,
			      from_line(buf_span(&text), line_number(&reached, GROUP_LINE))) > 1 ||
		(joins && joins >= count_matches(&steps->started, output));
	buf_release(&text);
	free(path);
	return left_out;
}
