#include "cli/completion.h"

#include <stdio.h>

static const char opening[] = "# Completion of culprit for bash; made by: culprit completion bash\n"
			      "_culprit_offer() {\n"
			      "\t[[ $1 != -[fd] ]] || compopt -o filenames 2>/dev/null\n"
			      "\tmapfile -t COMPREPLY < <(compgen \"$@\" -- \"$current\")\n"
			      "}\n"
			      "\n"
			      "_culprit() {\n"
			      "\tlocal current=$2 previous=$3 command=culprit i\n"
			      "\tCOMPREPLY=()\n"
			      "\tfor ((i = 1; i < COMP_CWORD; i++)); do\n"
			      "\t\t[[ ${COMP_WORDS[i]} == -- ]] || continue\n"
			      "\t\tif declare -F _command_offset >/dev/null; then\n"
			      "\t\t\t_command_offset $((i + 1))\n"
			      "\t\telif ((i + 1 == COMP_CWORD)) && [[ $current != */* ]]; then\n"
			      "\t\t\t_culprit_offer -c\n"
			      "\t\telse\n"
			      "\t\t\t_culprit_offer -f\n"
			      "\t\tfi\n"
			      "\t\treturn\n"
			      "\tdone\n"
			      "\t# bash splits --option=value into three words.\n"
			      "\t[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
			      "\tfor ((i = 1; i < COMP_CWORD; i++)); do\n"
			      "\t\tcase \"$command ${COMP_WORDS[i]}\" in\n"
			      "\t\t*' help') ;;\n";

static const char middle[] = ") command+=\" ${COMP_WORDS[i]}\" ;;\n"
			     "\t\t*) break ;;\n"
			     "\t\tesac\n"
			     "\tdone\n"
			     "\tcase $command in\n";

static const char closing[] = "\tesac\n"
			      "}\n"
			      "complete -F _culprit culprit\n";

/* Ends an arm of a case statement, and empties `words`. */
static void print_offer(enum completion_kind kind, struct buf *words)
{
	if (kind == COMPLETE_WORDS)
		printf(" _culprit_offer -W '%s'", buf_string(words));
	else if (kind != COMPLETE_NOTHING)
		printf(" _culprit_offer -%c", kind == COMPLETE_FILES ? 'f' : 'd');
	puts(" ;;");
	buf_release(words);
}

static void print_command(const struct indexed_command *entry)
{
	struct buf words = {0};

	printf("\t'%s')\n\t\tcase \"$previous $current\" in\n", entry->name);
	VEC_EACH (each, &entry->options) {
		const struct cli_option *option = *each;

		if (option->type == OPTION_FLAG)
			continue;
		printf("\t\t'--%s '*", option->name);
		if (option->letter)
			printf(" | '-%c '*", option->letter);
		putchar(')');
		print_offer(complete_value(option, &words), &words);
	}
	VEC_EACH (option, &entry->options)
		buf_printf(&words, "--%s ", (*option)->name);
	buf_puts(&words, "--help");
	printf("\t\t*' -'*)");
	print_offer(COMPLETE_WORDS, &words);
	printf("\t\t*)");
	print_offer(complete_operand(entry, &words), &words);
	printf("\t\tesac\n\t\t;;\n");
}

void print_bash_completion(const struct command_index *index)
{
	fputs(opening, stdout);
	for (size_t i = 1; i < index->len; i++)
		printf("%s'%s'", i == 1 ? "\t\t" : " | ", index->items[i].name);
	fputs(middle, stdout);
	VEC_EACH (entry, index)
		print_command(entry);
	fputs(closing, stdout);
}
