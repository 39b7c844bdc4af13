#include "tree/script_picks.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/text.h"
#include "tree/shell_flow.h"
#include "tree/shell_text.h"
#include "tree/state.h"

enum {
	LONGEST_HELPER = 256 << 10
};

struct source {
	const struct script_use *use;
	const struct worktree *tree;
	const char *folder;  /* in the checkout; NULL for git */
	const char *command; /* git's, or NULL */
	struct strvec names; /* of the variables and other scripts that give the same */
};

static const char *root_of(const struct source *source)
{
	return source->tree->request.revision->root;
}

/* A star in quotes, in an expansion, in arithmetic or in a comparison lists nothing. */
static bool has_glob(const char *text)
{
	uint64_t computes = 0; /* a bit for each open parenthesis, the innermost lowest */
	char closer = 0;

	for (const char *at = text; *at && !string_starts(text, "[[ "); at++) {
		if (closer)
			closer = (char)(*at == closer ? 0 : closer);
		else if (string_starts(at, "${"))
			closer = '}';
		else if (strchr("\"'", *at) && !string_starts(at + 1, "$("))
			closer = *at;
		else if (*at == '(')
			computes = computes << 1 | (at > text && at[-1] == '(') |
				   (computes & 1 && at[-1] != '$');
		else if (*at == ')')
			computes >>= 1;
		else if (*at == '*' && !(computes & 1) && (at == text || at[-1] != '$'))
			return true;
	}
	return false;
}

/* It names the folder or one above it, or else no folder at all. */
static bool may_concern_folder(const struct source *source, const char *text)
{
	bool names_other = false;

	for (const char *at = text; *at;) {
		size_t len = strspn(at, NAME_CHARACTERS "-");
		char *word = xstrndup(at, len), *path = path_join(root_of(source), word);
		bool is_ours = text_find_word(source->folder, word);

		names_other |= len ? dir_exists(path)
				   : string_starts(at, " /") && !string_starts(at, " /dev/null") &&
					       !string_starts(at + 1, root_of(source));
		free(path);
		free(word);
		if (is_ours)
			return true;
		at += MAX(len, 1);
	}
	return !names_other;
}

static bool has_one_of(const char *call, const char *const *pieces)
{
	for (; *pieces; pieces++)
		if (strstr(call, *pieces))
			return true;
	return false;
}

static bool asks_for_names(const char *call)
{
	static const char *const options[] = {"--name-",     "stat\n", "--quiet",
					      "--exit-code", "ls-",    NULL};

	return has_one_of(call, options);
}

static bool asks_for_words(const char *call)
{
	static const char *const fields[] = {"%s",  "%B", "%b",     "%f", "%an",
					     "%ae", "%(", "--grep", NULL};

	return has_one_of(call, fields);
}

/* Hashes and dates differ on trunk too, but say nothing of the change. */
static bool asks_for_stamps(const char *call)
{
	const char *format =
		strstr(call, "--format") ? strstr(call, "--format") : strstr(call, "--pretty");

	return format && strchr(format, '%') && !asks_for_words(call) && !asks_for_names(call);
}

static bool calls_for_it(const char *text, const void *context)
{
	const struct source *source = context;
	bool lists = false;

	if (!source->folder)
		return source->command && strcasestr(text, "git") &&
		       text_find_word(text, source->command) && !asks_for_stamps(text);
	VEC_EACH (word, &source->tree->places.listing_words)
		lists |= text_find_word(text, *word) != NULL;
	return lists && may_concern_folder(source, text);
}

static bool is_source(const char *text, const void *context)
{
	const struct source *source = context;

	VEC_EACH (name, &source->names)
		if (text_find_word(text, *name))
			return true;
	return calls_for_it(text, source) ||
	       (source->folder && has_glob(text) && may_concern_folder(source, text));
}

static bool program_asks(const struct source *source, const char *path)
{
	bool (*asks)(const char *, const void *) =
		string_ends(path, ".sh") ? is_source : calls_for_it;
	struct buf text = {0};
	struct span rest, line;
	bool found = false;

	file_read_text(path, LONGEST_HELPER, &text);
	for (rest = buf_span(&text); !found && span_split(&rest, '\n', &line);) {
		char *copy = span_dup(span_trim(line));

		found = *copy != '#' && asks(copy, source);
		free(copy);
	}
	buf_release(&text);
	return found;
}

/* The checkout's other scripts that ran, and whose text asks for it. */
static void add_helpers(struct source *source)
{
	static const char *const endings[] = {"", ".sh", ".py", ".pl", ".rb", ".js", NULL};

	VEC_EACH (path, &source->use->read) {
		const char *name = path_name(*path), *ending = strchrnul(name, '.');

		if (path_below(*path, root_of(source)) && string_index(endings, ending) >= 0 &&
		    !strstr(*path, "/lib/python3") &&
		    !strvec_contains(&source->use->sourced, *path) && program_asks(source, *path))
			strvec_push_owned(&source->names, xstrndup(name, (size_t)(ending - name)));
	}
}

/* A program in another language is not followed, so there it is enough that it asks. */
static bool reaches_suite(struct source *source, const char *text, bool names_tests)
{
	const struct script_use *use = source->use;
	struct flow_query query = {is_source, source, names_tests, use->suite};
	bool found;

	add_helpers(source);
	found = (use->lineage->has_interpreter && !names_tests &&
		 (source->command || source->names.len)) ||
		shell_flow_reaches_suite(text, &query);
	strvec_release(&source->names);
	return found;
}

/* With a NULL folder, any of the checkout's will do. */
static bool is_given_entry(const struct source *source)
{
	const struct command *suite = source->use->suite;
	bool found = false;

	for (size_t at = 1; at < suite->argv.len && !found; at++) {
		char *path = path_join(suite->cwd, suite->argv.items[at]);
		const char *inside;

		string_replace(&path, path_absolute(path));
		inside = path_below(path, root_of(source));
		found = inside && *inside && file_exists(path) &&
			(!source->folder ||
			 (*source->folder ? path_below(inside, source->folder) != NULL
					  : !dir_exists(path) && !strchr(inside, '/')));
		free(path);
	}
	return found;
}

/* Whether what the script found out may just have chosen the suite's tests. */
static bool gives_tests(const struct source *source)
{
	bool sets_values = false;

	VEC_EACH (choice, source->use->choices)
		sets_values |= strchr(*choice, '=') != NULL;
	return is_given_entry(source) && !(sets_values && source->use->lineage->has_interpreter);
}

static bool alters_only_tests(const struct source *source)
{
	bool only = true;

	VEC_EACH (name, &source->tree->survey.edited) {
		char *anchored = path_join("/", *name);

		if ((!*source->folder || path_below(*name, source->folder)) &&
		    file_exists_in(root_of(source), *name) !=
			    file_exists_in(source->tree->path, *name))
			only &= path_set_has(&source->tree->places.test_files, anchored);
		free(anchored);
	}
	return only;
}

/* `call` has a word in each line. */
static const char *told_by_git(struct source *source, const char *call, const char *text)
{
	static const char *const histories[] = {"log", "show", "shortlog", "cat-file", "rev-list"};
	static const char *const listers[] = {"diff",    "diff-tree", "ls-files",
					      "ls-tree", "log",       "show"};
	bool tells = asks_for_words(call) || (!asks_for_stamps(call) && !asks_for_names(call) &&
					      !strstr(call, "rev-list") && !strchr(call, ':'));

	for (size_t i = 0; tells && i < COUNT_OF(histories); i++)
		if (text_find_word(call, source->command = histories[i]) &&
		    reaches_suite(source, text, false))
			return "commit message";
	for (size_t i = 0; asks_for_names(call) && i < COUNT_OF(listers); i++)
		if (text_find_word(call, source->command = listers[i]) &&
		    reaches_suite(source, text, gives_tests(source)))
			return "list of files";
	return NULL;
}

static bool picks_by_variable(struct source *source, const char *text)
{
	bool found;

	VEC_EACH (name, &source->tree->places.message_variables)
		if (env_get(&source->use->script->env, *name))
			strvec_push(&source->names, *name);
	found = source->names.len &&
		shell_flow_reaches_suite(
			text, &(struct flow_query){is_source, source, .suite = source->use->suite});
	strvec_release(&source->names);
	return found;
}

const char *script_find_pick(const struct script_use *use, struct worktree *tree, const char *text)
{
	struct source source = {use, tree};
	const char *found = picks_by_variable(&source, text) ? "commit message" : NULL;

	for (size_t at = 0; at < use->git.len && !found; at++)
		if (!use->lineage->has_interpreter ||
		    strvec_contains(&use->captured_git, use->git.items[at]))
			found = told_by_git(&source, use->git.items[at], text);
	source.command = NULL;
	for (size_t at = 0; at < use->listed.len && !found; at++) {
		const char *path = use->listed.items[at];

		if ((source.folder = path_below(path, root_of(&source))) &&
		    audit_facts(tree->audit, path) & INPUT_EDITED &&
		    reaches_suite(&source, text,
				  alters_only_tests(&source) || gives_tests(&source)))
			found = path;
	}
	return found;
}
