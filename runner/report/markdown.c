#include "report/formats.h"

#include "base/text.h"
#include "report/account.h"
#include "report/blame.h"
#include "report/excerpt.h"
#include "report/gist.h"
#include "report/links.h"
#include "report/markdown_text.h"
#include "report/place.h"
#include "report/reproduce.h"
#include "report/safe_text.h"
#include "report/wording.h"

enum {
	FULL_ENTRIES = 10,
	LONGEST_COMMAND = 4000,
	CLOSING_BYTES = 300, /* kept free to close a fold and to say what was cut */
	HASH_DIGITS = 10
};

static const struct voice markdown_voice = {markdown_code, markdown_sentence, markdown_link};

struct comment {
	const struct report *report;
	struct account account;
	struct buf text;
	size_t room; /* the length that the text may reach */
	size_t cut_blocking, cut_other;
	bool cut_notes;
};

/* Takes the piece, and adds it if all of it fits. */
static bool add_if_it_fits(struct comment *comment, struct buf *piece)
{
	bool fits = comment->text.len + piece->len <= comment->room;

	if (fits)
		buf_add(&comment->text, buf_span(piece));
	buf_release(piece);
	return fits;
}

static void put_account(struct account *account, struct buf *out)
{
	VEC_EACH (line, &account->lines)
		buf_printf(out, "- **%s:** %s\n", line->label, line->text);
	account_clear(account);
}

static void put_place(const struct comment *comment, struct buf *out, struct member member)
{
	const struct cause *cause = member.test->judgement->cause;
	struct place place = place_of_failure(member.test);
	char *url = source_link(comment->report, digest_run(comment->account.digest, member),
				place.file, place.line);

	if (cause->kernel) {
		buf_puts(out, " in kernel ");
		markdown_code(out, cause->kernel);
	}
	if (place.file) {
		char *text = place_text(place.file, place.line);

		buf_puts(out, place.is_definition ? " in the test at " : " at ");
		markdown_link(out, text, url);
		free(text);
	}
	free(url);
}

static void put_command(struct buf *out, const char *command)
{
	if (command && strlen(command) > LONGEST_COMMAND) {
		buf_puts(out, "- **Reproduce:** the command is in `report.html`\n");
	} else if (command) {
		buf_putc(out, '\n');
		markdown_block(out, "sh", span_of(command));
	}
}

static void put_commands(struct buf *out, const struct run *run, const struct test *test)
{
	struct commands commands = reproduce_commands(run, test);

	put_command(out, commands.own);
	if (commands.addition)
		buf_printf(out, "\n%s:\n", commands.addition);
	put_command(out, commands.repro);
	commands_release(&commands);
}

static void put_search_command(struct buf *out, const struct digest *digest,
			       const struct problem *problem)
{
	struct member member = problem_blame(digest, problem).member;
	char *command = search_command(digest_run(digest, member), member.test);

	if (command)
		buf_puts(
			out,
			"\nThere was no time to find the guilty hunk. To search for it locally:\n");
	put_command(out, command);
	free(command);
}

static void put_full_entry(struct comment *comment, struct buf *out, const struct problem *problem,
			   size_t number)
{
	const struct digest *digest = comment->account.digest;
	const struct judgement *judgement = problem->shown.test->judgement;
	struct buf block = {0};

	buf_puts(out, "\n#### ");
	if (number)
		buf_printf(out, "%zu. ", number);
	buf_puts(out, cause_words(judgement->cause));
	put_place(comment, out, problem->shown);
	buf_printf(out, " (%s)\n\n", verdict_words(judgement->verdict));
	account_of_suspects(&comment->account, problem);
	if (comment->account.lines.len) {
		put_account(&comment->account, out);
		buf_putc(out, '\n');
	}
	failure_excerpt(&block, problem->shown.test);
	/* What a test printed last tells how far it got. */
	if (failure_needs_output(problem->shown.test) || judgement->cause->kind == KIND_TIMEOUT)
		failure_output(&block, problem->shown.test, comment->report->folder);
	if (block.len) {
		markdown_block(out, "text", buf_span(&block));
		buf_putc(out, '\n');
	}
	account_of_problem(&comment->account, problem);
	put_account(&comment->account, out);
	put_commands(out, digest_run(digest, problem->shown), problem->shown.test);
	put_search_command(out, digest, problem);
	buf_release(&block);
}

static void put_cause_line(const struct comment *comment, struct buf *out, struct member member)
{
	const struct cause *cause = member.test->judgement->cause;
	struct buf gist = {0};
	char *message;

	cause_gist(&gist, cause);
	message = span_dup(first_line(gist.data));
	buf_printf(out, "- %s", cause_words(cause));
	put_place(comment, out, member);
	if (*message) {
		buf_puts(out, ": ");
		markdown_code(out, message);
	}
	buf_putc(out, '\n');
	buf_release(&gist);
	free(message);
}

static void put_test_line(const struct comment *comment, struct buf *out,
			  const struct family *family)
{
	const struct judgement *judgement = family->first.test->judgement;

	buf_puts(out, "  - ");
	account_put_family(&comment->account, out, family);
	buf_printf(out, " (**%s**)%s", verdict_words(judgement->verdict),
		   judgement->evidence ? ": " : "");
	markdown_sentence(out, judgement->evidence);
	buf_putc(out, '\n');
}

static void count_cut(struct comment *comment, const struct problem *problem, size_t failures)
{
	*(problem->weight == WEIGHT_BLOCKING ? &comment->cut_blocking : &comment->cut_other) +=
		failures;
}

/* An excuse needs each test's own evidence; for other failures, the lead stands for all. */
static void add_short_entry(struct comment *comment, const struct problem *problem)
{
	size_t count = problem->members.len, shown = 0;
	struct families families;
	struct buf piece = {0};

	if (comment->cut_blocking || comment->cut_other) {
		count_cut(comment, problem, count);
		return;
	}
	families = families_of(comment->account.digest, problem, true);
	put_cause_line(comment, &piece, problem->shown);
	if (problem->weight == WEIGHT_EXCUSED) {
		VEC_EACH (family, &families) {
			put_test_line(comment, &piece, family);
			if (!add_if_it_fits(comment, &piece))
				break;
			shown += family->cases;
		}
	} else {
		put_test_line(comment, &piece, families.items);
		if (count > families.items->cases)
			buf_printf(&piece, "  - and %zu more\n", count - families.items->cases);
		shown = add_if_it_fits(comment, &piece) ? count : 0;
	}
	count_cut(comment, problem, count - shown);
	families_release(&families);
}

static void add_fold(struct comment *comment, const struct problem *from, const struct problem *to,
		     const char *noun, const char *ending)
{
	size_t failures = 0, start = comment->text.len, opened;

	for (const struct problem *problem = from; problem < to; problem++)
		failures += problem->members.len;
	buf_puts(&comment->text, "\n<details><summary>");
	put_counted(&comment->text, failures, noun);
	buf_printf(&comment->text, "%s</summary>\n\n", ending);
	opened = comment->text.len;
	for (const struct problem *problem = from; problem < to; problem++)
		add_short_entry(comment, problem);
	if (comment->text.len > opened)
		buf_puts(&comment->text, "\n</details>\n");
	else
		buf_truncate(&comment->text, start);
}

static void add_problems(struct comment *comment)
{
	const struct digest *digest = comment->account.digest;
	const struct problem *all = digest->problems.items;
	size_t serious = 0, full = 0;

	if (!digest->problems.len)
		return;
	while (serious < digest->problems.len && all[serious].weight != WEIGHT_EXCUSED)
		serious++;
	for (; full < MIN(serious, FULL_ENTRIES); full++) {
		struct buf piece = {0};

		put_full_entry(comment, &piece, &all[full], serious > 1 ? full + 1 : 0);
		if (!add_if_it_fits(comment, &piece))
			break;
	}
	add_fold(comment, all + full, all + serious, "more failure", ", by cause");
	add_fold(comment, all + serious, all + digest->problems.len, "excused failure",
		 ", not blocking");
}

static void put_commit(struct buf *out, const char *commit)
{
	char *start = span_dup(utf8_head(span_of(commit), HASH_DIGITS));

	markdown_code(out, start);
	free(start);
}

/* What was tested, and where. */
static void put_context(const struct digest *digest, struct buf *out)
{
	const struct run_facts *facts = &digest->report->results->runs.items[0]->facts;
	const struct revision *revision = &facts->revision;
	size_t start = out->len;

	if (revision->commit) {
		buf_puts(out, "Tested ");
		put_commit(out, revision->head ? revision->head : revision->commit);
		buf_puts(out, revision->dirty ? " with local changes" : "");
		buf_puts(out, revision->base ? " against " : "");
		if (revision->base)
			put_commit(out, revision->base);
	}
	if (digest->platform_count > 1 || facts->platform.gpu)
		buf_puts(out, out->len > start ? " on " : "Tested on ");
	if (digest->platform_count > 1)
		put_counted(out, digest->platform_count, "platform");
	else if (facts->platform.gpu)
		markdown_code(out, facts->platform.gpu);
	buf_puts(out, out->len > start ? "." : "");
	if (url_is_safe(facts->url))
		buf_printf(out, "%s[CI run](%s)", out->len > start ? " " : "", facts->url);
}

static void put_answer(const struct report *report, struct buf *out, bool as_heading)
{
	static const char *const signs[] = {
		[STANDING_CLEAR] = "✅", [STANDING_BLOCKED] = "❌", [STANDING_UNTRUSTED] = "⚠️"};

	buf_printf(out, as_heading ? "### %s %s: " : "%s **%s:** ", signs[report_standing(report)],
		   report_answer(report));
}

/* The heading has only what stands in the way, if anything does; `rest` gets the other totals. */
static void put_heading(const struct report *report, struct buf *out, struct buf *rest)
{
	size_t start;

	put_answer(report, out, true);
	start = out->len;
	put_urgent_totals(out, start, report->outcome);
	if (out->len > start)
		put_other_totals(rest, 0, report->outcome);
	else
		report_headline(report, out);
	buf_puts(rest, rest->len ? ". " : "");
	buf_putc(out, '\n');
}

static void add_green_line(struct comment *comment)
{
	struct buf piece = {0};

	put_answer(comment->report, &comment->text, false);
	report_headline(comment->report, &comment->text);
	buf_putc(&comment->text, '.');
	account_of_differences(&comment->account);
	account_of_notes(&comment->account, NOTE_WARNING);
	VEC_EACH (line, &comment->account.lines) {
		buf_printf(&piece, " %s: %s%s", line->label, line->text,
			   string_ends(line->text, ".") ? "" : ".");
		comment->cut_notes |= !add_if_it_fits(comment, &piece);
	}
	account_clear(&comment->account);
	buf_putc(&comment->text, '\n');
}

static void put_tail(struct comment *comment, struct buf *out)
{
	account_of_differences(&comment->account);
	buf_puts(out, comment->account.lines.len ? "\n" : "");
	put_account(&comment->account, out);
	account_of_notes(&comment->account, NOTE_INFO);
	if (comment->account.lines.len) {
		buf_puts(out, "\n<details><summary>");
		put_counted(out, comment->account.lines.len, "note");
		buf_puts(out, " on this run</summary>\n\n");
		put_account(&comment->account, out);
		buf_puts(out, "\n</details>\n");
	}
}

static void add_opening(struct comment *comment)
{
	struct buf piece = {0}, context = {0};

	put_heading(comment->report, &comment->text, &context);
	if (comment->report->results->runs.len)
		put_context(comment->account.digest, &context);
	if (context.len)
		buf_printf(&piece, "\n%.*s\n", SPAN_ARGS(span_trim(buf_span(&context))));
	add_if_it_fits(comment, &piece);
	buf_release(&context);
	account_of_distrust(&comment->account);
	for (size_t i = 0; i < comment->account.lines.len; i++) {
		const struct account_line *line = &comment->account.lines.items[i];

		buf_printf(&piece, "%s- **%s:** %s\n", i ? "" : "\n", line->label, line->text);
		comment->cut_notes |= !add_if_it_fits(comment, &piece);
	}
	account_clear(&comment->account);
}

static void add_whole_report(struct comment *comment)
{
	struct buf tail = {0};
	size_t reserved;

	add_opening(comment);
	put_tail(comment, &tail);
	/* A short tail is worth more than the last few of hundreds of failures. */
	reserved = tail.len <= comment->room / 10 ? tail.len : 0;
	comment->room -= reserved;
	add_problems(comment);
	comment->room += reserved;
	comment->cut_notes |= tail.len && !add_if_it_fits(comment, &tail);
	buf_release(&tail);
}

static void add_what_was_cut(struct comment *comment)
{
	size_t parts = (comment->cut_blocking > 0) + (comment->cut_other > 0) + comment->cut_notes;
	struct buf *out = &comment->text;
	size_t part = 0;

	if (!parts)
		return;
	buf_puts(out, "\n**Cut to fit:** ");
	if (comment->cut_blocking) {
		part++;
		put_counted(out, comment->cut_blocking, "more blocking failure");
	}
	if (comment->cut_other) {
		buf_puts(out, list_separator(part++, parts));
		put_counted(out, comment->cut_other, "non-blocking failure");
	}
	if (comment->cut_notes)
		buf_printf(out, "%ssome notes", list_separator(part, parts));
	buf_puts(out, ". `report.html` in the results has everything.\n");
}

void markdown_write(const struct digest *digest, size_t limit, struct buf *out)
{
	struct comment comment = {.report = digest->report,
				  .account = {.digest = digest, .voice = &markdown_voice},
				  .room = limit - MIN(limit, CLOSING_BYTES)};

	if (report_standing(digest->report) == STANDING_CLEAR && !digest->problems.len)
		add_green_line(&comment);
	else
		add_whole_report(&comment);
	add_what_was_cut(&comment);
	/* Only a limit too small for our own opening words cuts here. */
	buf_add(out, utf8_head(buf_span(&comment.text), limit));
	buf_release(&comment.text);
}
