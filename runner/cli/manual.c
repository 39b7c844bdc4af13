/* The reference of all commands, as a man page or as Markdown. */
#include "cli/commands.h"

#include "cli/manual_index.h"

#include <ctype.h>
#include <stdio.h>

struct manual_options {
	bool markdown;
};

/* The marks that go around each part of the text. */
struct markup {
	const char *opening;
	const char *section[2], *command[2], *paragraph[2], *code[2];
	const char *list[2];  /* around its heading */
	const char *entry[3]; /* before the term, after it and after its text */
	void (*escape)(char c, bool literal);
};

struct definition {
	const char *term, *text;
};

static const struct definition exit_statuses[] = {
	{"0", "success; for run and report, nothing blocks"},
	{"1", "a failure blocks, a test failed or a check found a problem, as the command says"},
	{"2", "bad usage, configuration or input, or no test is selected"},
	{"3", "the machine, the network or a stored file failed; for run and report, nothing "
	      "blocks but the run cannot be trusted"},
	{"128+N", "stopped by signal N"},
	{0},
};

static const struct definition variables[] = {
	{"CULPRIT_TOKEN", "the forge's token; tests and builds never see it"},
	{"CULPRIT_MATRIX", "what tells this CI job from others of the same name"},
	{"CULPRIT_POST_TIMEOUT", "the seconds that posting may take, retries included"},
	{"CULPRIT_GPU_DEADLINE", "the seconds that a GPU's health check may take"},
	{"PYTHON_TEST_SEED", "the seed of a Python suite's random numbers"},
	{"CUDA_HOME", "the CUDA Toolkit, when its tools are not on PATH"},
	{"SSL_CERT_FILE", "the certificates that HTTPS trusts, in place of the host's"},
	{"NO_COLOR", "turns colour off"},
	{0},
};

static const struct definition files[] = {
	{"culprit.json", "the optional configuration; culprit init writes one"},
	{"culprit-out/",
	 "report.html, report.json, junit.xml, summary.md, the journal and the logs"},
	{".culprit/history.db", "trunk's recorded results, below the root of the repository"},
	{0},
};

/* Left alone, roff would print typographic dashes and quotes, which a shell does not take. */
static void escape_roff(char c, bool literal)
{
	static const char special[] = "\\-'`\"^~";
	static const char *const escapes[] = {"\\e",   "\\-",   "\\(aq", "\\(ga",
					      "\\(dq", "\\(ha", "\\(ti"};
	const char *found = strchr(special, c);

	if (found)
		fputs(escapes[found - special], stdout);
	else if (c == '\n')
		fputs(literal ? "\n\\&" : " ", stdout);
	else
		putchar(c);
}

static void escape_markdown(char c, bool literal)
{
	if (!literal && strchr("\\*<|`[", c))
		putchar('\\');
	putchar(c == '\n' && !literal ? ' ' : c);
}

static const struct markup roff = {
	.opening = ".nr HY 0\n.ds AD l\n"
		   ".TH CULPRIT 1 \"\" \"culprit " CULPRIT_VERSION "\" \"User Commands\"\n"
		   ".nh\n.ad l\n.SH NAME\nculprit \\- a CI test runner for GPU projects\n"
		   ".SH DESCRIPTION\n",
	.section = {".SH \"", "\"\n"},
	.command = {".SS \"", "\"\n"},
	.paragraph = {".PP\n\\&", "\n"},
	.code = {".PP\n.RS 4\n.EX\n\\&", "\n.EE\n.RE\n"},
	.list = {".\\\" ", "\n"},
	.entry = {".TP\n\\fB", "\\fR\n\\&", "\n"},
	.escape = escape_roff,
};

static const struct markup markdown = {
	.opening = "# Commands\n\n"
		   "Generated from the tables behind `--help`. After changing one, run\n"
		   "`build/culprit manual --markdown > docs/commands.md`.\n",
	.section = {"\n## ", "\n"},
	.command = {"\n### ", "\n"},
	.paragraph = {"\n", "\n"},
	.code = {"\n```\n", "\n```\n"},
	.list = {"\n| ", " | Meaning |\n|---|---|\n"},
	.entry = {"| `", "` | ", " |\n"},
	.escape = escape_markdown,
};

static void print_marked(const struct markup *markup, const char *const *marks, struct span text)
{
	fputs(marks[0], stdout);
	for (size_t i = 0; i < text.len; i++)
		markup->escape(text.data[i], marks == markup->code);
	fputs(marks[1], stdout);
}

/* A single line end only wraps the text. */
static void print_paragraphs(const struct markup *markup, const char *text)
{
	while (text) {
		const char *end = strstr(text, "\n\n");

		print_marked(markup, markup->paragraph,
			     end ? (struct span){text, (size_t)(end - text)} : span_of(text));
		text = end ? end + 2 : NULL;
	}
}

static void open_list(const struct markup *markup, const char *heading)
{
	print_marked(markup, markup->list, span_of(heading));
}

static void print_entry(const struct markup *markup, const char *term, const char *text)
{
	print_marked(markup, markup->entry, span_of(term));
	print_marked(markup, (const char *const[]){"", markup->entry[2]}, span_of(text));
}

static void print_option(const struct markup *markup, const struct cli_option *option)
{
	char letter[] = {'-', option->letter, ',', ' ', '\0'};
	char *term = xasprintf("%s--%s%s%s", option->letter ? letter : "", option->name,
			       option->value ? " " : "", option->value ? option->value : "");
	char *text = xasprintf("%s%s", option->help,
			       option->type == OPTION_LIST ? "; may be repeated" : "");

	print_entry(markup, term, text);
	free(term);
	free(text);
}

static void print_command(const struct markup *markup, const struct indexed_command *entry)
{
	const struct cli_command *command = entry->command;
	char *usage = xasprintf("%s %s", entry->name, command->usage ? command->usage : "");

	print_marked(markup, markup->code, span_trim(span_of(usage)));
	print_paragraphs(markup, command->description ? command->description : command->summary);
	if (entry->subcommands.len)
		open_list(markup, "Command");
	VEC_EACH (sub, &entry->subcommands)
		print_entry(markup, (*sub)->name, (*sub)->summary);
	if (entry->options.len)
		open_list(markup, "Option");
	VEC_EACH (option, &entry->options)
		print_option(markup, *option);
	if (command->examples) {
		print_paragraphs(markup, "Examples:");
		print_marked(markup, markup->code, span_trim(span_of(command->examples)));
	}
	free(usage);
}

static void print_section(const struct markup *markup, const char *title)
{
	fputs(markup->section[0], stdout);
	for (const char *c = title; *c; c++)
		putchar(markup == &roff ? toupper((unsigned char)*c) : *c);
	fputs(markup->section[1], stdout);
}

static void print_definitions(const struct markup *markup, const char *title, const char *heading,
			      const struct definition *definition)
{
	print_section(markup, title);
	open_list(markup, heading);
	for (; definition->term; definition++)
		print_entry(markup, definition->term, definition->text);
}

static int manual_main(const void *raw, const struct operands *operands, struct error *err)
{
	const struct manual_options *options = raw;
	const struct markup *markup = options->markdown ? &markdown : &roff;
	struct command_index index;

	if (operands->words.len || operands->command.len)
		return error_set(err, ERR_USAGE,
				 "manual takes no argument; for one command, use its --help");
	command_index_build(&index, operands->root);
	fputs(markup->opening, stdout);
	print_command(markup, &index.items[0]);
	print_section(markup, "Commands");
	for (size_t i = 1; i < index.len; i++) {
		print_marked(markup, markup->command, span_of(index.items[i].name));
		print_command(markup, &index.items[i]);
	}
	print_definitions(markup, "Exit status", "Status", exit_statuses);
	print_definitions(markup, "Environment", "Variable", variables);
	print_definitions(markup, "Files", "Path", files);
	command_index_release(&index);
	return 0;
}

const struct cli_command manual_command = {
	.name = "manual",
	.summary = "print the manual page",
	.usage = "[--markdown]",
	.description = "Prints the reference of every command, for man to format.",
	.examples = "culprit manual | man -l -",
	.options = (const struct cli_option[]){{"markdown", 0, OPTION_FLAG,
						offsetof(struct manual_options, markdown), NULL,
						"print it as Markdown", NULL},
					       {0}},
	.options_size = sizeof(struct manual_options),
	.main = manual_main,
};
