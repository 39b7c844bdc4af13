#include "tree/shell_flow.h"

#include "base/files.h"
#include "base/strmap.h"
#include "tree/shell_statements.h"
#include "tree/shell_text.h"

enum {
	MOST_CALLS = 4
};

struct flow {
	const struct flow_query *query;
	struct statements statements;
	struct strmap functions; /* their positions among those */
	struct strvec carriers;  /* the variables, files and functions that pass the answer on */
	struct strvec picked;    /* those among them whose value is no mere name of a test */
	bool reaches;
};

/* What runs, or does not, according to the answer. */
struct branch {
	int commands;
	bool has_alternative, ends_well;
};

static bool starts_with(const char *text, const char *const *words)
{
	for (; *words; words++)
		if (string_starts(text, *words) && strchr(" \t", text[strlen(*words)]))
			return true;
	return false;
}

/* As in `>> $LOG` and `| tee -a out/log`: the word at `at` names a file that is only written. */
static bool is_written_to(const char *text, const char *at)
{
	const char *tee = NULL;

	for (const char *each = text; (each = strstr(each, "| tee ")) && each < at; each++)
		tee = each + 1;
	if (tee && tee + strcspn(tee, "|<()`") > at)
		return true;
	while (at > text && !strchr(" \t>(<`", at[-1]))
		at--;
	while (at > text && strchr(" \t", at[-1]))
		at--;
	return at > text && at[-1] == '>' && !strstr(text, "[[") && !strstr(text, "((");
}

static bool is_assigned(const char *text, const char *at, size_t len)
{
	return (at == text || at[-1] == ' ') && at[len] == '=' && at[len + 1] != '=';
}

static bool uses_one_of(const char *text, const struct strvec *names)
{
	VEC_EACH (name, names)
		for (const char *at = text; (at = text_find_word(at, *name)); at++)
			if ((at == text || at[-1] != '-') && !is_written_to(text, at) &&
			    !is_assigned(text, at, strlen(*name)))
				return true;
	return false;
}

/* The variable that the statement begins by setting, or NULL. */
static char *assigned_by(const char *text)
{
	static const char *const declares[] = {"export", "local", "declare", "readonly", NULL};
	size_t len;

	for (; starts_with(text, declares) || *text == '-'; text += strspn(text, " \t"))
		text += strcspn(text, " \t");
	len = strspn(text, NAME_CHARACTERS);
	return len && text[len + strspn(text + len, " \t:?+!")] == '=' ? xstrndup(text, len) : NULL;
}

/* If the suite reads the file, the watching of trunk's run sees that. */
static void carry_in_file(struct flow *flow, const char *name, bool picked)
{
	strvec_push_unique(&flow->carriers, name);
	if (picked)
		strvec_push_unique(&flow->picked, name);
}

static void carry(struct flow *flow, const char *name, bool picked)
{
	carry_in_file(flow, name, picked);
	flow->reaches |= picked && env_get(&flow->query->suite->env, name);
}

/* The position of the function that the statement calls, or -1. */
static int function_called(const struct flow *flow, const char *text)
{
	return strmap_get_span(&flow->functions, (struct span){text, strcspn(text, " \t")});
}

/* As `log() { echo "[ci] $*" >&2; }` does. */
static bool only_prints(const struct flow *flow, size_t function)
{
	static const char *const prints[] = {"echo", "printf", NULL};
	size_t end = statements_governed_by(&flow->statements, function);
	bool only = true;

	for (size_t at = function + 1; at < end; at++) {
		const char *text = flow->statements.items[at].text, *sink = strpbrk(text, "|>");

		only &= !*text || (starts_with(text, prints) && !strstr(text, " -v") &&
				   (!sink || string_equals(sink, ">&2")));
	}
	return only;
}

static bool may_start_suite(const struct flow *flow, const char *text)
{
	static const char *const prints[] = {"echo", "printf", "[", "[[", "test", NULL};
	const struct strvec *argv = &flow->query->suite->argv;
	int function = function_called(flow, text);
	bool found = *(text + (*text == '"')) == '$' || strstr(text, ".sh") ||
		     text_find_word(text, "make") || text_find_word(text, "set") || function >= 0;

	/* The first may be an interpreter. */
	for (size_t at = 0; at < MIN(argv->len, 2); at++)
		found |= text_find_word(text, path_name(argv->items[at])) != NULL;
	return found && !starts_with(text, prints) &&
	       (function < 0 || strchr(text, '|') || !only_prints(flow, (size_t)function));
}

static void follow_branch(struct flow *flow, size_t head, int calls, struct branch *branch)
{
	static const char *const alters[] = {"export", "unset", "set",  "shift",
					     "source", ".",     "eval", NULL};
	static const char *const idle[] = {"echo",  "printf", ":",      "true", "false",
					   "[",     "[[",     "test",   "",     "continue",
					   "break", "exit",   "return", NULL};
	static const char *const ends_well[] = {"exit", "exit 0", "return", "return 0", NULL};

	for (size_t at = head + 1, end = statements_governed_by(&flow->statements, head); at < end;
	     at++) {
		const struct statement *each = &flow->statements.items[at];
		int function = function_called(flow, each->text);
		char *name = assigned_by(each->text);

		branch->has_alternative |= each->is_alternative;
		branch->ends_well |= string_index(ends_well, each->text) >= 0 ||
				     string_starts(each->text, "exec ");
		flow->reaches |= starts_with(each->text, alters);
		if (name)
			carry(flow, name, true);
		if (function >= 0 && calls < MOST_CALLS)
			follow_branch(flow, (size_t)function, calls + 1, branch);
		else if (!starts_with(each->text, idle) && may_start_suite(flow, each->text))
			branch->commands++;
		free(name);
	}
}

/* Running a suite or leaving it out picks nothing for it. Running one of two does. */
static void follow_result(struct flow *flow, size_t at)
{
	struct branch branch = {0};

	follow_branch(flow, at, 0, &branch);
	flow->reaches |= branch.commands > (branch.ends_well ? 0 : 1) &&
			 (branch.ends_well || branch.has_alternative);
}

/* As in `> FILE`, `read NAME` and `for NAME in`. */
static void carry_word(struct flow *flow, const char *word, bool picked)
{
	void (*into)(struct flow *, const char *, bool) = *word == '>' ? carry_in_file : carry;
	char *name;

	for (word += strspn(word, " \t\"$>"); *word == '-'; word += strspn(word, " \t"))
		word += strcspn(word, " \t");
	name = xstrndup(word, strcspn(word, " \t\")|"));
	if (*path_name(name) && *name != '&' && !string_starts(name, "/dev/"))
		into(flow, path_name(name), picked);
	free(name);
}

static bool branches_inside(const char *text)
{
	const char *inner = shell_substitution(text);

	return inner && (strstr(inner, "&&") || strstr(inner, "||") ||
			 text_find_word(inner, "if") || text_find_word(inner, "case"));
}

/* The answer passes through this statement. */
static void follow(struct flow *flow, size_t at)
{
	static const char *const readers[] = {"read", "mapfile", "readarray"};
	const struct statement *all = flow->statements.items;
	const char *text = all[at].text, *word;
	bool was_picked = uses_one_of(text, &flow->picked);
	bool picked = was_picked || !flow->query->names_tests || branches_inside(text);
	char *name = assigned_by(text);

	if (name)
		carry(flow, name, picked);
	free(name);
	flow->reaches |= (was_picked || (picked && shell_substitution(text))) &&
			 !all[at].is_condition && may_start_suite(flow, text);
	if ((word = strchr(text, '>')))
		carry_word(flow, word, picked);
	for (size_t head = 0; head < at; head++) {
		bool closes = all[at].block == BLOCK_END && all[head].block == BLOCK_LOOP;

		if ((!closes && all[head].block != BLOCK_FUNCTION) ||
		    statements_governed_by(&flow->statements, head) <= at)
			continue;
		/* As in `done < <(ls)`. */
		if (closes)
			follow(flow, head);
		else
			carry(flow, all[head].text, false);
	}
	if (all[at].block == BLOCK_LOOP && !picked)
		return;
	for (size_t i = 0; i < COUNT_OF(readers); i++)
		if ((word = text_find_word(text, readers[i])))
			carry_word(flow, word + strlen(readers[i]), picked);
	if (all[at].block == BLOCK_LOOP && strstr(text, " in "))
		carry_word(flow, text, picked);
	follow_result(flow, at);
}

bool shell_flow_reaches_suite(const char *text, const struct flow_query *query)
{
	struct flow flow = {query};
	size_t known;

	statements_read(text, &flow.statements);
	VEC_EACH (each, &flow.statements)
		if (each->block == BLOCK_FUNCTION)
			strmap_set(&flow.functions, each->text,
				   (int)(each - flow.statements.items));
	do {
		bool passes = false;

		known = flow.carriers.len + flow.picked.len;
		for (size_t at = 0; at < flow.statements.len && !flow.reaches; at++) {
			const struct statement *each = &flow.statements.items[at];

			passes = each->block != BLOCK_FUNCTION &&
				 (query->is_source(each->text, query->context) ||
				  uses_one_of(each->text, &flow.carriers) ||
				  (passes && strstr(each->text, "$?")));
			if (passes)
				follow(&flow, at);
		}
	} while (!flow.reaches && known < flow.carriers.len + flow.picked.len);
	strmap_release(&flow.functions);
	statements_release(&flow.statements);
	strvec_release(&flow.carriers);
	strvec_release(&flow.picked);
	return flow.reaches;
}
