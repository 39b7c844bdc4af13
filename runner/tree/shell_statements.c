#include "tree/shell_statements.h"

#include "tree/shell_text.h"

struct reader {
	struct statements *statements;
	struct buf piece;
	int nested, subshells; /* the depths of $( and of ( */
	char quote;
	bool alternative; /* the next statement is one */
};

static bool take_word(struct span *text, const char *word)
{
	struct span rest = *text;

	if (!span_take(&rest, word) || (rest.len && !strchr(" \t", *rest.data)))
		return false;
	*text = span_trim(rest);
	return true;
}

static void add(struct reader *reader, struct span text, enum block block, bool is_condition)
{
	VEC_PUSH(reader->statements,
		 (struct statement){span_dup(text), block, is_condition, reader->alternative});
	reader->alternative = false;
}

static bool take_keyword(struct reader *reader, struct span *text)
{
	static const struct {
		const char *word;
		enum block block;
		bool is_condition;
	} keywords[] = {{"if", BLOCK_CHOICE, true},
			{"case", BLOCK_CHOICE, true},
			{"ifeq", BLOCK_CHOICE, true},
			{"ifneq", BLOCK_CHOICE, true},
			{"ifdef", BLOCK_CHOICE, true},
			{"ifndef", BLOCK_CHOICE, true},
			{"elif", BLOCK_NONE, true},
			{"for", BLOCK_LOOP, true},
			{"while", BLOCK_LOOP, true},
			{"until", BLOCK_LOOP, true},
			{"fi", BLOCK_END},
			{"esac", BLOCK_END},
			{"endif", BLOCK_END},
			{"done", BLOCK_END},
			{"}", BLOCK_END}};

	for (size_t i = 0; i < COUNT_OF(keywords); i++) {
		if (take_word(text, keywords[i].word)) {
			reader->alternative |= string_equals(keywords[i].word, "elif");
			add(reader, *text, keywords[i].block, keywords[i].is_condition);
			return true;
		}
	}
	return false;
}

/* Takes NAME() or `function NAME` from the start. */
static bool take_function(struct reader *reader, struct span *text)
{
	bool declared = take_word(text, "function");
	struct span name = {text->data, MIN(text->len, strspn(text->data, NAME_CHARACTERS "-"))};
	struct span rest = span_trim(span_from(*text, name.len));

	if (!name.len || !(span_take(&rest, "()") || declared))
		return false;
	add(reader, name, BLOCK_FUNCTION, false);
	*text = span_trim(rest);
	return true;
}

static bool awaits_body(const struct statements *statements)
{
	return statements->len && VEC_LAST(statements)->block == BLOCK_FUNCTION;
}

static void end_statement(struct reader *reader)
{
	struct span text = span_trim(span_of(buf_string(&reader->piece)));
	const char *loop;

	for (span_take(&text, "@"); text.len && !take_keyword(reader, &text);) {
		if (take_word(&text, "else")) {
			reader->alternative = true;
		} else if (take_word(&text, "{")) {
			if (!awaits_body(reader->statements))
				add(reader, span_of(""), BLOCK_GROUP, false);
		} else if (!take_word(&text, "then") && !take_word(&text, "do") &&
			   !take_function(reader, &text)) {
			loop = span_find(text, "| while ");
			add(reader, text, loop ? BLOCK_LOOP : BLOCK_NONE, loop);
			break;
		}
	}
	buf_truncate(&reader->piece, 0);
}

/* What stands before it is a pattern, which is no command. */
static void end_pattern(struct reader *reader)
{
	const char *start = buf_string(&reader->piece), *word = text_find_word(start, "case");
	const char *rest = word ? strstr(word, " in ") : NULL;

	buf_truncate(&reader->piece, rest ? (size_t)(rest - start) : 0);
	end_statement(reader);
	reader->alternative = !rest;
}

/* Gives how many characters it took. */
static size_t take(struct reader *reader, const char *at)
{
	bool plain = !reader->quote && !reader->nested;
	bool starts_word = !reader->piece.len || strchr(" \t", at[-1]);

	if (*at == '\\' && at[1]) {
		buf_putc(&reader->piece, ' ');
		return 2;
	}
	if (plain && *at == '#' && starts_word)
		return strcspn(at, "\n");
	if (plain && (string_starts(at, "&&") || string_starts(at, "||"))) {
		end_statement(reader);
		if (reader->statements->len)
			VEC_LAST(reader->statements)->goes_on = true;
		reader->alternative = *at == '|';
		return 2;
	}
	if (!reader->nested && (*at == '\n' || (plain && *at == ';'))) {
		reader->quote = 0;
		end_statement(reader);
		return 1;
	}
	if (plain && *at == ')' && !reader->subshells) {
		end_pattern(reader);
		return 1;
	}
	if (*at == '(' && reader->quote != '\'' &&
	    (reader->nested || (reader->piece.len && strchr("$<", at[-1]))))
		reader->nested++;
	else if (*at == ')' && reader->nested)
		reader->nested--;
	else if (plain && strchr("()", *at))
		reader->subshells += *at == '(' ? 1 : -1;
	else if (!reader->nested && strchr("\"'`", *at) && (plain || reader->quote == *at))
		reader->quote = (char)(plain ? *at : 0);
	buf_putc(&reader->piece, *at);
	return 1;
}

void statements_read(const char *text, struct statements *statements)
{
	struct reader reader = {statements};

	while (*text)
		text += take(&reader, text);
	end_statement(&reader);
	buf_release(&reader.piece);
}

void statements_release(struct statements *statements)
{
	VEC_EACH (statement, statements)
		free(statement->text);
	VEC_RELEASE(statements);
}

size_t statements_governed_by(const struct statements *statements, size_t at)
{
	const struct statement *all = statements->items;
	size_t first = at;
	int depth;

	while (first && all[first - 1].goes_on && !all[first].is_condition)
		first--;
	depth = all[first].is_condition || all[at].block == BLOCK_FUNCTION;
	while (at + 1 < statements->len && (depth > 0 || all[at].goes_on)) {
		at++;
		depth += all[at].block == BLOCK_END ? -1 : all[at].block != BLOCK_NONE;
	}
	return at + 1;
}
