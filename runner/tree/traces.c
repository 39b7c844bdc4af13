#include "tree/traces.h"

#include "base/files.h"
#include "base/lineage.h"
#include "base/path_set.h"
#include "tree/change.h"
#include "tree/settings.h"
#include "tree/shell_text.h"

#include <ctype.h>
#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

enum {
	LARGEST_FILE = 1 << 20,
	JOB_LIMIT = 64 << 20,
	SHORTEST_KEY = 3
};
#define JOB_FILE "job.txt"
#define WORD_ENDS " \t\r\"'=,:;()[]{}<>"

/* A file that a setting came from, if the tests read that setting at all. */
struct suspect {
	const char *name, *file;
};

struct search {
	struct worktree *tree;
	struct settings settings;
	struct strvec job; /* its lines */
	struct strvec words;
	struct strmap is_word; /* of any setting */
	VEC(struct suspect) suspects;
};

/* The lines of one version of a file, each as its words with one space after each. */
struct version {
	struct strvec lines;
	struct strmap has_line;
};

/* A word in a line that the change adds. */
struct sighting {
	const char *file, *word;
	struct span key;    /* the word before it, or else the file's name */
	bool replaces;      /* another word, in a line that starts alike */
	bool is_novel;      /* trunk's version of the file lacks it */
	bool in_expression; /* of a program: more follows it in its line */
};

static void split_words(const char *text, struct strvec *words)
{
	for (size_t len; *(text += strspn(text, WORD_ENDS "\n")); text += len)
		strvec_push_owned(words, xstrndup(text, len = strcspn(text, WORD_ENDS "\n")));
}

static void version_read(struct version *version, const struct places *places, const char *tree,
			 const char *name)
{
	char *path = path_join(tree, name);
	struct file_state file = file_state_at(AT_FDCWD, path);
	struct buf text = {0}, joined = {0};
	struct span rest, line;

	*version = (struct version){0};
	if (S_ISREG(file.mode) && file.size <= LARGEST_FILE)
		read_what_counts(places, tree, name, &text);
	for (rest = buf_span(&text); span_split(&rest, '\n', &line);) {
		char *copy = span_dup(line);
		struct strvec words = {0};

		split_words(copy, &words);
		buf_putc(&joined, ' ');
		VEC_EACH (word, &words)
			buf_printf(&joined, "%s ", *word);
		strvec_push_owned(&version->lines, buf_detach(&joined));
		strmap_set(&version->has_line, *VEC_LAST(&version->lines), 0);
		strvec_release(&words);
		free(copy);
	}
	buf_release(&text);
	free(path);
}

static void version_release(struct version *version)
{
	strmap_release(&version->has_line);
	strvec_release(&version->lines);
}

static void object(struct search *search, const char *file)
{
	input_list_add(&search->tree->survey.objections,
		       (struct used_input){(char *)file, INPUT_DEFINES_ENVIRONMENT | INPUT_OF_JOB});
}

static void suspect(struct search *search, const struct setting *setting, const char *file)
{
	VEC_EACH (known, &search->suspects)
		if (known->name == setting->name)
			return;
	VEC_PUSH(&search->suspects, (struct suspect){setting->name, file});
}

/* Any line may hold one of these by chance. */
static bool is_dull(const char *word)
{
	static const char *const words[] = {"true", "false", "on",  "off", "yes", "no",
					    "none", "auto",  "not", "and", "or"};

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (strcasecmp(word, words[i]) == 0)
			return true;
	return !word[1];
}

/* `block` for BLOCK, MYLIB_BLOCK and --block. */
static bool is_key_of(struct span key, const char *name)
{
	size_t len = name ? strlen(name) : 0;

	return key.len >= SHORTEST_KEY && key.len <= len &&
	       strncasecmp(name + len - key.len, key.data, key.len) == 0 &&
	       (key.len == len || !isalnum((unsigned char)name[len - key.len - 1]));
}

static bool is_of_stack(const struct search *search, const struct setting *setting)
{
	return setting->is_variable && stacks_kind_of_variable(search->tree->request.stacks,
							       setting->name) == VARIABLE_OF_STACK;
}

static void weigh(struct search *search, const struct setting *setting, const struct sighting *seen)
{
	bool keyed = is_key_of(seen->key, setting->name), telling = keyed || !is_dull(seen->word);
	bool is_number = !seen->word[strspn(seen->word, "0123456789.")];

	if (!(telling ? seen->replaces || seen->is_novel
		      : seen->replaces && !seen->in_expression) ||
	    job_writes_word(&search->job, setting, seen->word))
		return;
	if ((keyed && (seen->replaces || is_of_stack(search, setting))) ||
	    (seen->replaces && telling && !is_number &&
	     (!setting->is_variable || is_of_stack(search, setting))))
		object(search, seen->file);
	else if (setting->name)
		suspect(search, setting, seen->file);
}

static void weigh_for_each_setting(struct search *search, const struct sighting *seen)
{
	VEC_EACH (setting, &search->settings) {
		struct strvec words = {0};

		split_words(setting->value, &words);
		if (strvec_contains(&words, seen->word) && (words.len == 1 || !is_dull(seen->word)))
			weigh(search, setting, seen);
		strvec_release(&words);
	}
}

/* `word` lies in `line`, between spaces. */
static void look_at_word(struct search *search, const char *file, const struct version sides[2],
			 const char *line, struct span word)
{
	size_t before = (size_t)(word.data - line);
	char *text = span_dup(word), *spaced = xasprintf(" %s ", text);
	struct sighting seen = {
		file, text, {path_name(file), strcspn(path_name(file), ".")}, .is_novel = true};

	seen.in_expression =
		word.data[word.len + 1] && path_set_has(&search->tree->places.code_files, file);
	if (before > 1) {
		seen.key.data = (const char *)memrchr(line, ' ', before - 1) + 1;
		seen.key.len = (size_t)(word.data - 1 - seen.key.data);
	}
	VEC_EACH (old, &sides[1].lines) {
		seen.is_novel &= !strstr(*old, spaced);
		seen.replaces |= strncmp(*old, line, before) == 0 &&
				 (before > 1 || string_equals(line, spaced)) &&
				 !strstr(*old + before - 1, spaced) &&
				 strmap_get(&sides[0].has_line, *old) < 0;
	}
	weigh_for_each_setting(search, &seen);
	free(spaced);
	free(text);
}

static void look_at_file(struct search *search, const char *file)
{
	const struct worktree *tree = search->tree;
	struct version sides[2];

	version_read(&sides[0], &tree->places, tree->request.revision->root, file);
	version_read(&sides[1], &tree->places, tree->path, file);
	VEC_EACH (line, &sides[0].lines) {
		struct span rest = {*line, strlen(*line)}, word;

		while (strmap_get(&sides[1].has_line, *line) < 0 && span_split(&rest, ' ', &word))
			if (strmap_get_span(&search->is_word, word) >= 0)
				look_at_word(search, file, sides, *line, word);
	}
	version_release(&sides[0]);
	version_release(&sides[1]);
}

/* A path is moved to trunk's copy, or is judged when it is opened. */
static void index_words(struct search *search)
{
	VEC_EACH (setting, &search->settings)
		split_words(setting->value, &search->words);
	VEC_EACH (word, &search->words)
		if (!file_exists_in(search->tree->request.revision->root, *word))
			strmap_set(&search->is_word, *word, 0);
}

static bool imports(const char *command, const char *module)
{
	for (const char *at = command; (at = text_find_word(at, module)); at += strlen(module)) {
		char *before = xstrndup(command, (size_t)(at - command));
		bool found = strstr(before, "import ") || string_ends(before, "from ") ||
			     string_ends(before, "-m ");

		free(before);
		if (found)
			return true;
	}
	return false;
}

/* The edited file, the module or the program of the project that a command names, or NULL. */
static const char *asked_by(const struct search *search, const char *command)
{
	const struct survey *survey = &search->tree->survey;
	char *program = xstrndup(command, strcspn(command, " )`"));
	const char *found = NULL;

	VEC_EACH (name, &survey->project.products)
		if (string_equals(path_name(program), *name))
			found = *name;
	VEC_EACH (path, &survey->project.built)
		if (string_equals(path_name(program), path_name(*path)) && file_is_compiled(*path))
			found = path_name(*path);
	VEC_EACH (module, &survey->project.modules)
		if (imports(command, path_name(*module)))
			found = path_name(*module);
	VEC_EACH (name, &survey->edited) {
		char *stem = xstrndup(path_name(*name), strcspn(path_name(*name), "."));
		const char *at = text_find_word(command, *name);

		if ((at && (at == command || at[-1] != '-')) ||
		    (string_ends(*name, ".py") && imports(command, stem)))
			found = *name;
		free(stem);
	}
	free(program);
	return found;
}

static void look_at_job(struct search *search)
{
	VEC_EACH (line, &search->job) {
		const char *run = strstr(*line, "culprit run "), *command, *file;

		if (!shell_substitution(*line))
			continue;
		command =
			run && strstr(run, " -- ") ? shell_substitution(strstr(run, " -- ")) : NULL;
		if (command && (file = asked_by(search, command)))
			object(search, file);
		VEC_EACH (setting, &search->settings) {
			command =
				setting->name ? job_computes_variable(*line, setting->name) : NULL;
			if (!command || !(file = asked_by(search, command)))
				continue;
			if (!setting->is_variable || is_of_stack(search, setting))
				object(search, file);
			else
				suspect(search, setting, file);
		}
	}
}

static void object_to_those_read(struct search *search)
{
	struct strvec names = {0};

	VEC_EACH (each, &search->suspects)
		strvec_push(&names, each->name);
	names_keep_read(&search->tree->places, search->tree->path, &names);
	VEC_EACH (each, &search->suspects)
		if (strvec_contains(&names, each->name))
			object(search, each->file);
	strvec_release(&names);
}

int traces_prepare(const struct worktree *tree, struct error *err)
{
	char *path = path_join(tree->request.folder, JOB_FILE);
	struct buf text = {0};
	int rc;

	job_text_read(&tree->places, tree->path, &text);
	rc = file_write(path, buf_span(&text), err);
	buf_release(&text);
	free(path);
	return rc;
}

/* The step that started us may be written nowhere in the repository. */
static void read_job(struct search *search)
{
	char *path = path_join(search->tree->request.folder, JOB_FILE);
	struct lineage lineage;
	struct span rest, line;

	lineage_read(&lineage, getpid());
	file_read(path, JOB_LIMIT, &lineage.shell_text, NULL);
	for (char *at = lineage.shell_text.data; at && (at = strstr(at, "\\\n"));)
		memset(at, ' ', 2);
	for (rest = buf_span(&lineage.shell_text); span_split(&rest, '\n', &line);)
		if (!span_starts(span_trim(line), "#"))
			strvec_push_owned(&search->job, span_dup(line));
	lineage_release(&lineage);
	free(path);
}

void traces_find(struct worktree *tree, const struct command *command)
{
	struct search search = {tree};

	settings_list(command, &tree->places, tree->request.stacks, &search.settings);
	read_job(&search);
	index_words(&search);
	look_at_job(&search);
	VEC_EACH (name, &tree->survey.edited) {
		char *anchored = path_join("/", *name);

		if (path_set_has(&tree->places.value_files, anchored) &&
		    !path_set_has(&tree->places.test_files, anchored))
			look_at_file(&search, *name);
		free(anchored);
	}
	object_to_those_read(&search);
	VEC_RELEASE(&search.suspects);
	strmap_release(&search.is_word);
	strvec_release(&search.words);
	strvec_release(&search.job);
	settings_release(&search.settings);
}
