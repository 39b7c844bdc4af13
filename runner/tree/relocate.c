#include "tree/relocate.h"

#include "base/files.h"
#include "base/text.h"
#include "tree/worktree.h"

#include <ctype.h>
#include <unistd.h>

#define PATH_ENDINGS " \t\r\n:;,'\"`()<>|&="

enum {
	SCRIPT_LIMIT = 1 << 20,
	CMAKE_CACHE_LIMIT = 16 << 20
};

/* Programs that run what they are given, and so are the same for trunk wherever they lie. */
static const char *const launchers[] = {
	"python*",  "pypy*",      "pytest*",
	"py.test*", "coverage*",  "uv",
	"tox",      "nox",        "pixi",
	"conda",    "poetry",     "sh",
	"bash",     "env",        "cmake",
	"ctest",    "make",       "ninja",
	"meson",    "bazel*",     "cargo",
	"go",       "node",       "julia",
	"mpirun*",  "srun",       "orterun",
	"mpiexec*", "torchrun",   "deepspeed",
	"nsys",     "ncu",        "nvcc",
	"ccache",   "clang*",     "valgrind*",
	"cuda-gdb", "accelerate", "compute-sanitizer",
};

static bool holds(const char *dir, const char *name)
{
	char *path = path_join(dir, name);
	bool found = file_exists(path);

	free(path);
	return found;
}

/* Whether `relative` lies in a folder of installed packages that trunk's build did not make too. */
static bool is_third_party(const struct relocation *move, struct span relative)
{
	struct buf folder = {0};
	bool found = false;
	struct span name;

	while (!found && span_split(&relative, '/', &name)) {
		char *path;

		buf_printf(&folder, "%s%.*s", folder.len ? "/" : "", SPAN_ARGS(name));
		path = path_join(move->from, folder.data);
		found = (holds(path, "pyvenv.cfg") || holds(path, "conda-meta") ||
			 (span_equals(name, "node_modules") && dir_exists(path))) &&
			!holds(move->to, folder.data);
		free(path);
	}
	buf_release(&folder);
	return found;
}

static bool is_path_character(char c)
{
	return isalnum((unsigned char)c) || (c && strchr("._-/+~}", c)) || (c & 0x80);
}

/* A path starts a word, or follows a one-letter flag as in -I/path, or file://. */
static bool starts_path(const char *text, const char *at)
{
	const char *start = at;

	while (start > text && is_path_character(start[-1]))
		start--;
	return start == at || (at - start == 2 && (*start == '-' || string_starts(start, "//")));
}

char *relocate_text(const struct relocation *move, const char *text)
{
	size_t root_len = strlen(move->from);
	const char *rest = text, *at;
	struct buf out = {0};

	while ((at = strstr(rest, move->from))) {
		const char *after = at + root_len;
		bool moves =
			starts_path(text, at) && (*after == '/' || strchr(PATH_ENDINGS, *after));

		if (moves && *after == '/')
			moves = !is_third_party(
				move, (struct span){after + 1, strcspn(after + 1, PATH_ENDINGS)});
		buf_append(&out, rest, (size_t)(at - rest));
		buf_puts(&out, moves ? move->to : move->from);
		rest = after;
	}
	buf_puts(&out, rest);
	return buf_detach(&out);
}

/* Resolves the links of the folder alone: a virtual environment's python is known by its place. */
static char *resolve_folder(const char *path)
{
	char *folder = path_parent(path), *resolved;

	string_replace(&folder, path_absolute(folder));
	resolved = dir_exists(path) ? path_absolute(path) : path_join(folder, path_name(path));
	free(folder);
	return resolved;
}

static bool leaves_checkout(const struct relocation *move, const char *cwd, const char *word)
{
	struct span rest = span_of(word), name;
	char *folder = xstrdup(cwd);
	bool leaves = false;

	span_take(&rest, "./");
	while (!leaves && span_split(&rest, '/', &name) && span_equals(name, "..")) {
		string_replace(&folder, path_parent(folder));
		leaves = !path_below(folder, move->from);
	}
	free(folder);
	return leaves;
}

/* A word that may be one whole path, which can reach the checkout without spelling its name. */
static char *relocate_path(const struct relocation *move, const char *cwd, const char *word)
{
	char *path = path_join(cwd, word), *moved = NULL;

	if (*word && file_exists(path) && !path_below(word, move->from)) {
		char *place = resolve_folder(path), *target = path_absolute(path);
		const char *inside = path_below(place, move->from);

		if (word[0] == '/' || leaves_checkout(move, cwd, word))
			moved = relocate_text(
				move, inside || !path_below(target, move->from) ? place : target);
		else if (inside && strchr(word, '/') && is_third_party(move, span_of(inside)))
			moved = xstrdup(place);
		if (moved && word[0] == '/' && !path_below(moved, move->to))
			string_replace(&moved, xstrdup(word));
		free(target);
		free(place);
	}
	free(path);
	return moved ? moved : relocate_text(move, word);
}

/* Treats each piece between separators as a path: --flag=PATH, PATH::test, PATH:PATH. */
static char *relocate_word(const struct relocation *move, const char *cwd, const char *word)
{
	struct buf out = {0};

	if (strpbrk(move->from, ":="))
		return relocate_path(move, cwd, word);
	for (;;) {
		size_t len = strcspn(word, ":=");
		char *piece = xstrndup(word, len);

		string_replace(&piece, string_starts(piece, "//")
					       ? relocate_text(move, piece)
					       : relocate_path(move, cwd, piece));
		buf_puts(&out, piece);
		free(piece);
		if (!word[len])
			return buf_detach(&out);
		buf_putc(&out, word[len]);
		word += len + 1;
	}
}

void relocate_environment(const struct relocation *move, const char *cwd, struct strvec *env)
{
	VEC_EACH (entry, env) {
		const char *value = strchr(*entry, '=');
		char *moved;

		if (!value || string_starts(*entry, "HOME=") || string_starts(*entry, "TMPDIR="))
			continue;
		moved = relocate_word(move, cwd, value + 1);
		string_replace(entry, xasprintf("%.*s=%s", (int)(value - *entry), *entry, moved));
		free(moved);
	}
}

static bool mentions_checkout(const struct relocation *move, const char *file, size_t limit)
{
	struct buf text = {0};
	bool mentions = false;

	if (file_read(file, limit, &text, NULL) == 0) {
		char *moved = relocate_text(move, buf_string(&text));

		mentions = !string_equals(moved, buf_string(&text));
		free(moved);
	}
	buf_release(&text);
	return mentions;
}

static bool in_build_folder_of_change(const struct relocation *move, const char *path)
{
	static const char *const records[] = {"CMakeCache.txt", "meson-info/meson-info.json"};
	char *folder = xstrdup(path);
	bool found = false;

	for (; !found && strlen(folder) > 1; string_replace(&folder, path_parent(folder))) {
		for (size_t i = 0; i < COUNT_OF(records) && !found; i++) {
			char *record = path_join(folder, records[i]);

			found = mentions_checkout(move, record, CMAKE_CACHE_LIMIT);
			free(record);
		}
	}
	free(folder);
	return found;
}

static bool is_program(const char *path)
{
	return !dir_exists(path) && access(path, X_OK) == 0;
}

static bool is_system_tool(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(launchers); i++)
		if (wildcard_matches(launchers[i], path_name(path)))
			return true;
	return path_below(path, "/usr/bin") || path_below(path, "/bin") ||
	       path_below(path, "/usr/sbin");
}

struct audit {
	const struct relocation *move;
	const struct command *command;
	bool wraps; /* a later word runs one of trunk's programs, so this one is only a wrapper */
};

/* Why `target`, a resolved path, still is the change's; NULL if it is not. */
static const char *objection_to_place(const struct relocation *move, const char *target)
{
	const char *inside = path_below(target, move->from);

	if (inside)
		return is_third_party(move, span_of(inside)) ? NULL
							     : "leads into the change's checkout";
	if (!path_below(target, move->to) && in_build_folder_of_change(move, target))
		return "lies in a folder that was built from the change, outside the repository";
	return NULL;
}

static int audit_path(struct audit *audit, const char *word, struct error *err)
{
	const struct relocation *move = audit->move;
	char *path = path_join(audit->command->cwd, word), *target = path_absolute(path);
	const char *objection = file_exists(path) ? objection_to_place(move, target) : NULL;
	bool program = is_program(target), trunks = path_below(target, move->to);
	int rc = 0;

	if (!objection && (program || string_ends(target, ".sh")) &&
	    mentions_checkout(move, target, SCRIPT_LIMIT))
		objection = "names the change's checkout";
	if (!objection && program && !trunks && !audit->wraps && !is_system_tool(path) &&
	    !is_system_tool(target))
		objection =
			"is not a file of trunk's build, and may have been built from the change";
	if (objection)
		rc = error_set(err, ERR_USAGE, "%s %s", word, objection);
	audit->wraps |= program && trunks;
	free(target);
	free(path);
	return rc;
}

/* A launcher looks for a bare word on PATH. */
static int audit_word(struct audit *audit, const char *word, struct error *err)
{
	const struct command *command = audit->command;
	char *program = holds(command->cwd, word)
				? NULL
				: program_find(word, env_get(&command->env, "PATH"), command->cwd);
	int rc = audit_path(audit, program ? program : word, err);

	free(program);
	return rc;
}

/* An argument may be a path, a flag with one, or a line for a shell. */
static int audit_argument(struct audit *audit, const char *argument, struct error *err)
{
	const char *value = argument[0] == '-' ? strchr(argument, '=') : NULL;
	const char *whole = value ? value + 1 : argument;
	bool is_path = holds(audit->command->cwd, whole), wraps = audit->wraps;
	int rc = is_path ? audit_path(audit, whole, err) : 0;

	for (const char *rest = argument; !is_path && rc == 0 && *rest;
	     rest += strspn(rest, PATH_ENDINGS)) {
		char *word = xstrndup(rest, strcspn(rest, PATH_ENDINGS));

		audit->wraps = wraps;
		rc = *word ? audit_word(audit, word, err) : 0;
		rest += strlen(word);
		free(word);
	}
	return rc;
}

static int audit_search_paths(const struct audit *audit, struct error *err)
{
	static const char *const variables[] = {"PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD"};
	int rc = 0;

	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		struct span rest = span_of(env_get(&audit->command->env, variables[i])), entry;

		while (rc == 0 && span_split(&rest, ':', &entry)) {
			char *path = span_dup(entry);
			const char *objection;

			string_replace(&path, path_join(audit->command->cwd, path));
			string_replace(&path, path_absolute(path));
			objection = objection_to_place(audit->move, path);
			if (objection)
				rc = error_set(err, ERR_USAGE, "%.*s in %s %s", SPAN_ARGS(entry),
					       variables[i], objection);
			free(path);
		}
	}
	return rc;
}

static int audit_command(const struct relocation *move, const struct command *command,
			 struct error *err)
{
	struct audit audit = {.move = move, .command = command};
	char *program = command_find_program(command, err);
	int rc = program ? audit_search_paths(&audit, err) : error_context(err, "in trunk's build");

	for (size_t i = command->argv.len; rc == 0 && i > 1; i--)
		rc = audit_argument(&audit, command->argv.items[i - 1], err);
	if (rc == 0)
		rc = audit_path(&audit, program, err);
	free(program);
	return rc;
}

/* A link on PATH may lead into the checkout from a folder that is not in it. */
static void relocate_program(const struct relocation *move, const char *cwd,
			     struct command *command)
{
	char *program = command_find_program(command, NULL);

	if (program && !strchr(command->argv.items[0], '/')) {
		char *moved = relocate_path(move, cwd, program);

		if (!string_equals(moved, program))
			string_replace(&command->argv.items[0], xstrdup(moved));
		free(moved);
	}
	free(program);
}

int worktree_map_command(const struct worktree *worktree, const struct revision *revision,
			 struct command *command, struct error *err)
{
	struct relocation move = {revision->root, worktree->path};
	char *cwd = path_absolute(command->cwd ? command->cwd : ".");
	const char *inside = path_below(cwd, move.from);
	int rc;

	if (inside) {
		if (!command->env.len)
			env_inherit(&command->env);
		VEC_EACH (word, &command->argv)
			string_replace(word, relocate_word(&move, cwd, *word));
		relocate_environment(&move, cwd, &command->env);
		string_replace(&command->cwd,
			       *inside ? path_join(move.to, inside) : xstrdup(move.to));
		relocate_program(&move, cwd, command);
		rc = audit_command(&move, command, err);
	} else {
		rc = error_set(err, ERR_USAGE, "the suite runs in %s, outside the repository", cwd);
	}
	free(cwd);
	return rc;
}
