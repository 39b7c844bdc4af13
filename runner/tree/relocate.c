#include "tree/relocate.h"

#include "base/files.h"

#include <ctype.h>

/* Whether `relative` lies among packages or downloads, and the tree has none of its own there. */
static bool is_third_party(const struct relocation *move, struct span relative)
{
	struct buf folder = {0};
	bool found = false;
	struct span name;

	while (!found && span_split(&relative, '/', &name)) {
		char *path;

		buf_printf(&folder, "%s%.*s", folder.len ? "/" : "", SPAN_ARGS(name));
		path = path_join(move->from, folder.data);
		found = (file_exists_in(path, "pyvenv.cfg") || file_exists_in(path, "conda-meta") ||
			 (move->places && places_are_common(move->places, path))) &&
			!file_exists_in(move->to, folder.data);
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
			moves = !string_starts(after, "/../") &&
				!is_third_party(
					move,
					(struct span){after + 1, strcspn(after + 1, PATH_ENDINGS)});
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

void relocate_command(const struct relocation *move, struct command *command)
{
	char *cwd = command->cwd;
	const char *inside = path_below(cwd, move->from);

	VEC_EACH (word, &command->argv)
		string_replace(word, relocate_word(move, cwd, *word));
	command->cwd = inside ? path_join(move->to, inside) : xstrdup(cwd);
	relocate_program(move, cwd, command);
	free(cwd);
}
