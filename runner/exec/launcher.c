#include "exec/launcher.h"

#include "base/files.h"

static const char *const mpi_names[] = {"mpirun",          "mpiexec",      "mpirun.openmpi",
					"mpiexec.openmpi", "mpirun.mpich", "mpiexec.mpich",
					"mpiexec.hydra",   "orterun",      NULL};
static const char *const count_options[] = {
	"-n", "-np", "--n", "--np", "-c", "--nproc-per-node", "--nproc_per_node", NULL};
static const char *const mpi_pair_options[] = {"-mca",      "--mca", "-gmca", "--gmca", "--prtemca",
					       "--pmixmca", "-genv", "-env",  NULL};
static const char *const torch_flags[] = {"--standalone", "--no-python", "--no_python",
					  "--run-path",   "--run_path",  "--virtual-local-rank",
					  "-m",           "--module",    NULL};

static void note_count(struct launcher *launcher, const char *word, const char *next)
{
	char *option = xstrndup(word, strcspn(word, "="));
	const char *value = strchr(word, '=') ? strchr(word, '=') + 1 : next;

	if (string_index(count_options, option) >= 0 && !string_to_int(value, &launcher->ranks))
		launcher->ranks = 0;
	free(option);
}

static bool is_program(const struct command *command, const char *word)
{
	char *found = program_find(word, env_get(&command->env, "PATH"), command->cwd);
	bool exists = found != NULL;

	free(found);
	return exists;
}

static void move_words(struct command *command, size_t count, struct launcher *launcher)
{
	for (; count; count--) {
		strvec_push(&launcher->words, command->argv.items[0]);
		strvec_remove(&command->argv, 0);
	}
}

/* Every MPI has its own options, so the program is the first word that can be run. */
static void split_mpi(struct command *command, struct launcher *launcher)
{
	char **words = command->argv.items;

	if (strvec_contains(&command->argv, ":"))
		return;
	for (size_t at = 1; at < command->argv.len; at++) {
		if (words[at][0] != '-' && is_program(command, words[at])) {
			move_words(command, at, launcher);
			return;
		}
		note_count(launcher, words[at], words[at + 1]);
		if (string_index(mpi_pair_options, words[at]) >= 0)
			at += 2;
		else if (string_equals(words[at], "-x") || string_equals(words[at], "--host") ||
			 string_equals(words[at], "-H"))
			at++;
	}
}

static char *python_beside(const struct command *command)
{
	char *torchrun = command_find_program(command, NULL);
	char *folder = path_parent(torchrun ? torchrun : ".");
	char *python = path_join(folder, "python");

	if (!is_program(command, python))
		string_replace(&python, xstrdup("python3"));
	free(folder);
	free(torchrun);
	return python;
}

static bool remove_word(struct strvec *words, size_t from, const char *one, const char *other)
{
	for (size_t at = from; at < words->len; at++) {
		if (string_equals(words->items[at], one) ||
		    string_equals(words->items[at], other)) {
			strvec_remove(words, at);
			return true;
		}
	}
	return false;
}

/* `first` is where torchrun's own options start. */
static void split_torchrun(struct command *command, size_t first, struct launcher *launcher)
{
	char **words = command->argv.items;
	size_t at = first;
	char *python;

	launcher->ranks = 1;
	for (; at < command->argv.len && words[at][0] == '-'; at++) {
		note_count(launcher, words[at], words[at + 1]);
		at += !strchr(words[at], '=') && string_index(torch_flags, words[at]) < 0;
	}
	if (at >= command->argv.len)
		return;
	python = first > 1 ? xstrdup(words[0]) : python_beside(command);
	move_words(command, at, launcher);
	if (remove_word(&launcher->words, first, "-m", "--module"))
		strvec_insert(&command->argv, 0, "-m");
	if (!remove_word(&launcher->words, first, "--no-python", "--no_python"))
		strvec_insert(&command->argv, 0, python);
	strvec_push(&launcher->words, "--no-python");
	free(python);
}

bool launcher_is_program(const char *word)
{
	return string_index(mpi_names, path_name(word)) >= 0 ||
	       string_equals(path_name(word), "torchrun");
}

void launcher_split(struct command *command, struct launcher *launcher)
{
	char **words = command->argv.items;

	*launcher = (struct launcher){0};
	if (command->argv.len < 2)
		return;
	if (string_index(mpi_names, path_name(words[0])) >= 0)
		split_mpi(command, launcher);
	else if (string_equals(path_name(words[0]), "torchrun"))
		split_torchrun(command, 1, launcher);
	else if (string_equals(words[1], "-m") && string_equals(words[2], "torch.distributed.run"))
		split_torchrun(command, 3, launcher);
	if (!launcher->words.len)
		launcher->ranks = 0;
}

void launcher_prepend(const struct launcher *launcher, struct command *command)
{
	for (size_t i = 0; i < launcher->words.len; i++)
		strvec_insert(&command->argv, i, launcher->words.items[i]);
}
