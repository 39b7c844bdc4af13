/*
 * Jansson reads strict JSON and keeps no positions. So one pass first blanks what it would refuse,
 * and notes the line on which each value starts, in the order in which the tree is later walked.
 */
#include "config/config_document.h"

#include "base/encoding.h"

#include <ctype.h>

struct scan {
	char *at, *end;
	const char *label;
	int line, depth;
	char previous; /* the last character that counts; 0 at the start */
	char *comma;   /* after a value, with nothing of substance since */
	struct intvec lines;
};

static struct span scan_rest(const struct scan *scan)
{
	return (struct span){scan->at, (size_t)(scan->end - scan->at)};
}

static void blank(struct scan *scan, size_t len)
{
	for (; len > 0; len--, scan->at++) {
		if (*scan->at == '\n')
			scan->line++;
		else
			*scan->at = ' ';
	}
}

/* Besides plain blanks: what text pasted from a web page or joined from two files brings along. */
static size_t space_length(struct span text)
{
	static const char *const invisible[] = {"\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf", "\x1a"};

	for (size_t i = 0; i < COUNT_OF(invisible); i++)
		if (span_starts(text, invisible[i]))
			return strlen(invisible[i]);
	return isspace((unsigned char)text.data[0]) ? 1 : 0;
}

static int skip_comment(struct scan *scan, struct error *err)
{
	struct span rest = scan_rest(scan);
	bool block = rest.data[1] == '*';
	const char *close = span_find(span_from(rest, 2), block ? "*/" : "\n");

	if (block && !close)
		return error_set(err, ERR_USAGE, "%s:%d: this comment is never closed with */",
				 scan->label, scan->line);
	blank(scan, close ? (size_t)(close - rest.data) + (block ? 2 : 0) : rest.len);
	return 0;
}

static int skip_string(struct scan *scan, struct error *err)
{
	for (scan->at++; scan->at < scan->end && *scan->at != '\n'; scan->at++) {
		if (*scan->at == '"')
			return 0;
		if (*scan->at == '\\' && scan->at + 1 < scan->end && scan->at[1] != '\n')
			scan->at++;
	}
	return error_set(err, ERR_USAGE, "%s:%d: this string is not closed on its line",
			 scan->label, scan->line);
}

static int scan_token(struct scan *scan, struct error *err)
{
	char c = *scan->at;
	bool closes = c == '}' || c == ']';
	bool starts_value = !scan->previous || strchr("{[,", scan->previous);

	if (c == '\0')
		return error_set(err, ERR_USAGE, "%s:%d: found a NUL byte; is this a text file?",
				 scan->label, scan->line);
	if (c == '\'' || span_starts(scan_rest(scan), "\xe2\x80\x9c"))
		return error_set(err, ERR_USAGE, "%s:%d: strings take plain double quotes (\")",
				 scan->label, scan->line);
	if (closes && scan->comma)
		*scan->comma = ' ';
	if (starts_value && !closes)
		VEC_PUSH(&scan->lines, scan->line);
	scan->comma = c == ',' && !starts_value ? scan->at : NULL;
	scan->previous = c;
	scan->depth += (c == '{' || c == '[') - closes;
	if (scan->depth > DOCUMENT_MOST_DEPTH)
		return error_set(err, ERR_USAGE, "%s:%d: nested deeper than the limit of %d levels",
				 scan->label, scan->line, DOCUMENT_MOST_DEPTH);
	if (c == '"' && skip_string(scan, err))
		return -1;
	scan->at++;
	return 0;
}

static int scan_text(struct scan *scan, struct error *err)
{
	for (char *at = scan->at; at < scan->end; at++)
		if (*at == '\r')
			*at = at[1] == '\n' || (at[1] == '\r' && at[2] == '\n') ? ' ' : '\n';
	while (scan->at < scan->end) {
		struct span rest = scan_rest(scan);
		size_t space = space_length(rest);
		bool comment = span_starts(rest, "//") || span_starts(rest, "/*");

		if (space)
			blank(scan, space);
		else if (comment ? skip_comment(scan, err) : scan_token(scan, err))
			return -1;
	}
	if (!scan->previous)
		return error_set(err, ERR_USAGE,
				 "%s:1: the file is empty; the least it holds is {}", scan->label);
	return 0;
}

static struct node build_node(json_t *json, const char *key, const int **line)
{
	struct node node = {.json = json, .key = key, .line = *(*line)++};
	const char *name;
	json_t *value;

	json_object_foreach (json, name, value)
		VEC_PUSH(&node.children, build_node(value, name, line));
	for (size_t i = 0; i < json_array_size(json); i++)
		VEC_PUSH(&node.children, build_node(json_array_get(json, i), NULL, line));
	return node;
}

static const char *hint_for(const char *problem)
{
	if (string_starts(problem, "'}' expected") || string_starts(problem, "']' expected"))
		return "; is a comma missing before it?";
	if (string_starts(problem, "invalid token") || string_starts(problem, "string or '}'"))
		return "; this is JSON, where keys and strings take double quotes and comments //";
	return string_starts(problem, "invalid escape") ? "; write a backslash as \\\\" : "";
}

static int parse_strict(struct node *root, struct span text, const struct scan *scan,
			struct error *err)
{
	json_error_t problem;
	json_t *json =
		json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &problem);
	const int *line = scan->lines.items;

	if (json) {
		*root = build_node(json, NULL, &line);
		return 0;
	}
	return error_set(err, ERR_USAGE, "%s:%d: %s%s", scan->label, MAX(problem.line, 1),
			 problem.text, hint_for(problem.text));
}

int document_parse(struct node *root, struct span bytes, const char *label, struct error *err)
{
	struct buf text = {0};
	struct scan scan = {.label = label, .line = 1};
	int rc;

	*root = (struct node){0};
	if (bytes.len > DOCUMENT_MOST_BYTES)
		return error_set(err, ERR_USAGE, "%s: larger than the limit of %d MiB", label,
				 DOCUMENT_MOST_BYTES >> 20);
	text_decode(&text, bytes);
	buf_putc(&text, ' ');
	scan.at = text.data;
	scan.end = text.data + text.len;
	rc = scan_text(&scan, err);
	if (rc == 0)
		rc = parse_strict(root, buf_span(&text), &scan, err);
	VEC_RELEASE(&scan.lines);
	buf_release(&text);
	return rc;
}

static void release_children(struct node *node)
{
	VEC_EACH (child, &node->children)
		release_children(child);
	VEC_RELEASE(&node->children);
}

void document_release(struct node *root)
{
	release_children(root);
	json_decref(root->json);
	root->json = NULL;
}

const struct node *node_member(const struct node *object, const char *key)
{
	VEC_EACH (child, &object->children)
		if (string_equals(child->key, key))
			return child;
	return NULL;
}
