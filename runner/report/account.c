#include "report/account.h"

#include "base/strmap.h"
#include "report/blame.h"
#include "report/divergence.h"
#include "report/wording.h"

enum {
	MOST_NAMES = 5,
	MOST_PLATFORMS = 12,
	MOST_CLUES = 6,
	MOST_SENTENCES = 12
};

/* Takes the text, and adds nothing for an empty one. */
static void add_line(struct account *account, const char *label, struct buf *text)
{
	if (text->len)
		VEC_PUSH(&account->lines, (struct account_line){label, buf_detach(text)});
	buf_release(text);
}

static void add_sentence(struct account *account, const char *label, const char *raw)
{
	struct buf text = {0};

	account->voice->sentence(&text, raw);
	add_line(account, label, &text);
}

void account_clear(struct account *account)
{
	VEC_EACH (line, &account->lines)
		free(line->text);
	VEC_RELEASE(&account->lines);
}

static void put_more(struct buf *out, size_t shown, size_t total)
{
	if (total <= shown)
		return;
	buf_puts(out, " and ");
	put_count(out, total - shown);
	buf_puts(out, " more");
}

static void put_names(const struct account *account, struct buf *out, const struct strvec *names,
		      size_t most)
{
	for (size_t i = 0; i < MIN(names->len, most); i++) {
		buf_puts(out, i ? ", " : "");
		account->voice->name(out, names->items[i]);
	}
	put_more(out, most, names->len);
}

static const char *suite_of(const struct digest *digest, struct member member)
{
	return digest_run(digest, member)->suites.items[member.test->suite].name;
}

static void put_test(const struct account *account, struct buf *out, const struct family *family)
{
	struct member member = family->first;

	account->voice->name(out, family->name);
	if (family->cases > 1) {
		buf_puts(out, " (");
		put_counted(out, family->cases, "case");
		buf_putc(out, ')');
	}
	if (account->digest->several_suites &&
	    !string_starts(member.test->name, suite_of(account->digest, member))) {
		buf_puts(out, " in ");
		account->voice->name(out, suite_of(account->digest, member));
	}
}

void account_put_family(const struct account *account, struct buf *out, const struct family *family)
{
	put_test(account, out, family);
	if (account->digest->platform_count > 1) {
		buf_puts(out, " on ");
		account->voice->name(out, account->digest->platforms.items[family->first.run]);
	}
}

void account_put_member(const struct account *account, struct buf *out, struct member member)
{
	account_put_family(account, out, &(struct family){member, member.test->name, 1});
}

/* The lead comes first, and a test that failed on several platforms is named once. */
static void add_tests(struct account *account, const struct problem *problem)
{
	struct families families = families_of(account->digest, problem, false);
	struct buf text = {0};
	size_t shown = 0, total = 0;

	VEC_EACH (family, &families) {
		enum verdict verdict = family->first.test->judgement->verdict;

		total += family->cases;
		if (family - families.items >= MOST_NAMES)
			continue;
		buf_puts(&text, shown ? ", " : "");
		shown += family->cases;
		put_test(account, &text, family);
		if (verdict != problem->shown.test->judgement->verdict)
			buf_printf(&text, " (%s)", verdict_words(verdict));
	}
	put_more(&text, shown, total);
	add_line(account,
		 problem->shown.test->scope != SCOPE_TEST ? "Outside any test"
		 : total > 1                              ? "Tests"
							  : "Test",
		 &text);
	families_release(&families);
}

static void name_once(struct strmap *named, struct strvec *names, const char *name)
{
	if (strmap_get(named, name) >= 0)
		return;
	strmap_set(named, name, 0);
	strvec_push(names, name);
}

static void add_platforms(struct account *account, const struct problem *problem)
{
	const struct digest *digest = account->digest;
	struct strvec hit = {0}, spared = {0};
	struct strmap named = {0};
	struct buf text = {0};

	if (digest->platform_count < 2)
		return;
	VEC_EACH (member, &problem->members)
		name_once(&named, &hit, digest->platforms.items[member->run]);
	VEC_EACH (platform, &digest->platforms)
		name_once(&named, &spared, *platform);
	put_names(account, &text, &hit, MOST_PLATFORMS);
	buf_puts(&text, spared.len ? "; not seen on " : " (all)");
	put_names(account, &text, &spared, MOST_PLATFORMS);
	add_line(account, "Platforms", &text);
	strvec_release(&hit);
	strvec_release(&spared);
	strmap_release(&named);
}

static void add_device_place(struct account *account, const struct cause *cause)
{
	const char *const parts[][2] = {
		{"rank ", cause->rank}, {"block ", cause->block}, {"thread ", cause->thread}};
	struct buf text = {0};

	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		if (!parts[i][1])
			continue;
		buf_printf(&text, "%s%s", text.len ? ", " : "", parts[i][0]);
		account->voice->name(&text, parts[i][1]);
	}
	add_line(account, "First hit", &text);
}

static void add_guilty_hunks(struct account *account, const struct problem *problem)
{
	struct blamed blamed = problem_blame(account->digest, problem);
	size_t count = blamed.blame ? blamed.blame->hunks.len : 0;
	struct buf text = {0};

	if (!count)
		return;
	buf_puts(&text, "reverting ");
	for (size_t i = 0; i < count; i++) {
		const struct hunk *hunk = &blamed.blame->hunks.items[i];
		char *place = hunk_text(hunk);
		char *url = hunk_link(account->digest->report,
				      digest_run(account->digest, blamed.member), hunk);

		buf_printf(&text, "%s%s", list_separator(i, count),
			   hunk->removes_file ? "the removal of " : "");
		if (account->voice->link)
			account->voice->link(&text, place, url);
		else
			account->voice->name(&text, place);
		free(url);
		free(place);
	}
	buf_puts(&text, " makes ");
	if (problem->members.len > 1)
		account_put_member(account, &text, blamed.member);
	else
		buf_puts(&text, "the test");
	buf_puts(&text, " pass");
	add_line(account, count > 1 ? "Guilty hunks" : "Guilty hunk", &text);
}

void account_of_suspects(struct account *account, const struct problem *problem)
{
	const struct judgement *judgement = problem->shown.test->judgement;
	struct buf text = {0};

	add_line(account, divergence_describe(account, problem, &text), &text);
	add_guilty_hunks(account, problem);
	if (judgement->cause->other_file) {
		char *place =
			place_text(judgement->cause->other_file, judgement->cause->other_line);

		account->voice->name(&text, place);
		add_line(account, "Other access", &text);
		free(place);
	}
	put_names(account, &text, &judgement->polluted_by, MOST_NAMES);
	add_line(account, "Polluted by", &text);
}

void account_of_problem(struct account *account, const struct problem *problem)
{
	const struct judgement *judgement = problem->shown.test->judgement;

	add_tests(account, problem);
	add_platforms(account, problem);
	add_device_place(account, judgement->cause);
	add_sentence(account, "Evidence", judgement->evidence);
	for (size_t i = 0; i < MIN(judgement->clues.len, MOST_CLUES); i++)
		add_sentence(account, "Clue", judgement->clues.items[i]);
}

static void add_sentences(struct account *account, const char *label, const struct strvec *all)
{
	struct buf text = {0};

	for (size_t i = 0; i < MIN(all->len, MOST_SENTENCES); i++)
		add_sentence(account, label, all->items[i]);
	if (all->len > MOST_SENTENCES)
		buf_printf(&text, "%zu more are in report.html", all->len - MOST_SENTENCES);
	add_line(account, label, &text);
}

void account_of_distrust(struct account *account)
{
	const struct digest *digest = account->digest;
	struct buf text = {0};

	add_sentences(account, "Lost tests", &digest->report->outcome->losses);
	add_sentences(account, "Untrusted", &digest->report->outcome->distrust);
	VEC_EACH (member, &digest->not_run) {
		buf_puts(&text, text.len ? ", " : "");
		account_put_member(account, &text, *member);
	}
	put_more(&text, digest->not_run.len, digest->report->outcome->not_run);
	add_line(account, "Not run", &text);
}

static void add_differences(struct account *account, enum difference_kind kind)
{
	struct strmap seen = {0};
	struct strvec names = {0};
	struct buf text = {0};

	VEC_EACH (run, &account->digest->report->results->runs) {
		VEC_EACH (difference, &(*run)->differences) {
			if (difference->kind != kind || strmap_get(&seen, difference->name) >= 0)
				continue;
			strmap_set(&seen, difference->name, 0);
			strvec_push(&names, difference->name);
		}
	}
	if (names.len) {
		put_counted(&text, names.len, "test");
		buf_printf(&text, " %s: ", difference_words(kind));
		put_names(account, &text, &names, MOST_NAMES);
	}
	add_line(account, "Against trunk", &text);
	strmap_release(&seen);
	strvec_release(&names);
}

void account_of_differences(struct account *account)
{
	add_differences(account, DIFFERENCE_VANISHED);
	add_differences(account, DIFFERENCE_NOW_SKIPPED);
	add_differences(account, DIFFERENCE_FIXED);
	add_differences(account, DIFFERENCE_BECAME_STABLE);
}

/* One line for each reason, as one fault can spoil many tests. */
static void add_run_again(struct account *account)
{
	const struct digest *digest = account->digest;
	struct strvec reasons = {0};

	VEC_EACH (member, &digest->run_again) {
		const char *note = displaced_attempt(member->test)->note;

		if (reasons.len < MOST_NAMES)
			strvec_push_unique(&reasons, note ? note : "");
	}
	for (size_t i = 0, left = digest->run_again.len; i < reasons.len; i++) {
		struct buf text = {0};
		size_t count = 0;

		VEC_EACH (member, &digest->run_again) {
			if (!span_equals(span_of(displaced_attempt(member->test)->note),
					 reasons.items[i]) ||
			    count++ >= MOST_NAMES)
				continue;
			buf_puts(&text, text.len ? ", " : "");
			account_put_member(account, &text, *member);
		}
		put_more(&text, MOST_NAMES, count);
		buf_puts(&text, *reasons.items[i] ? ": " : "");
		account->voice->sentence(&text, reasons.items[i]);
		left -= count;
		if (left && i + 1 == reasons.len)
			buf_printf(&text, "; %zu more for other reasons", left);
		add_line(account, "Run again", &text);
	}
	strvec_release(&reasons);
}

/* Shards repeat one another's notes. */
static void add_notes(struct account *account, enum note_level level, const char *label)
{
	struct strmap seen = {0};
	struct strvec texts = {0};

	VEC_EACH (run, &account->digest->report->results->runs) {
		VEC_EACH (note, &(*run)->notes) {
			if (note->level != level || strmap_get(&seen, note->text) >= 0)
				continue;
			strmap_set(&seen, note->text, 0);
			strvec_push(&texts, note->text);
		}
	}
	add_sentences(account, label, &texts);
	strmap_release(&seen);
	strvec_release(&texts);
}

static void add_health(struct account *account)
{
	struct strvec problems = {0};

	VEC_EACH (run, &account->digest->report->results->runs)
		VEC_EACH (event, &(*run)->health)
			strvec_pushf(&problems, "%s failed a health check: %s",
				     event->gpu ? event->gpu : "a GPU", event->problem);
	add_sentences(account, "Bad GPU", &problems);
	strvec_release(&problems);
}

void account_of_notes(struct account *account, enum note_level least)
{
	add_health(account);
	add_run_again(account);
	add_notes(account, NOTE_WARNING, "Warning");
	if (least == NOTE_INFO)
		add_notes(account, NOTE_INFO, "Note");
}
