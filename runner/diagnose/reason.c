#include "diagnose/reason.h"

#include "diagnose/child.h"
#include "diagnose/log_reader.h"
#include "diagnose/root.h"

enum {
	MOST_JOINED = 4, /* lines */
	/* In bytes of log: */
	NEXT_LINE = 100, /* which leaves room for a prefix */
	NEXT_TO = 600,
	ONE_BURST = 1500, /* the most between the lines of one failure */
	LAST_WORDS = 1000,
	LONG_BEFORE = 20000
};

static bool text_only_says_failed(struct stacks *stacks, struct span text)
{
	struct span line = text;

	span_split(&text, '\n', &line);
	return regex_match_any(&stacks->all.wrappers, line) ||
	       regex_match_any(&stacks->all.bare_reports, line);
}

static bool only_says_failed(const struct finding *finding, const struct log_context *context)
{
	struct span message = buf_span(&finding->message), rest;

	if (finding->shown.prefix)
		span_take(&message, finding->shown.prefix);
	rest = message = finding_said_after_type(finding, message);
	if (finding->role > ROLE_FATAL)
		return false;
	/* A script's "FAIL: ..." has the role of a wrapper, and may well give its reason. */
	if (finding->role <= ROLE_WRAPPER &&
	    (finding->role != ROLE_WRAPPER || finding->cause.kind != KIND_ASSERTION))
		return true;
	if (finding->role < ROLE_FATAL && finding->cause.kind == KIND_COMPILE_ERROR &&
	    finding->flags & PATTERN_VAGUE)
		return true;
	if (!message.len)
		return finding->cause.kind == KIND_EXCEPTION;
	if (finding_is_bare_status(finding, context))
		return true;
	if (finding_is_check(finding) && span_split(&rest, '\n', &message))
		return regex_match_any(&context->stacks->all.wrappers, message);
	return text_only_says_failed(context->stacks, message);
}

/* The best finding that gives a reason. Python's own account names a test by less than its run. */
static struct finding *best_with_reason(const struct findings *findings, const struct finding *root)
{
	struct finding *best = NULL;

	VEC_EACH (item, &findings->list) {
		struct finding *finding = *item;

		if (finding == root || finding->in_passed_test ||
		    finding_weight(finding) <= (best ? finding_weight(best) : 0) ||
		    only_says_failed(finding, &findings->context))
			continue;
		/* A check says something by its line, and gives way only to its own test's error.
		 */
		if (root && root->role == ROLE_FATAL && finding_is_check(root) &&
		    (finding->role < ROLE_ERROR ||
		     (root->test && finding->test && !strstr(finding->test, root->test))))
			continue;
		best = finding;
	}
	return best;
}

static bool is_specific(const struct finding *finding)
{
	return finding->cause.kind != KIND_EXCEPTION && finding->cause.kind != KIND_ASSERTION;
}

/* A library prints its error and returns nothing; or an exception quotes it on a further line. */
static struct finding *error_next_to(const struct findings *findings, const struct finding *root)
{
	/* A lost device, say, follows from what the driver printed before. */
	bool is_echo = root->cause.kind == KIND_GPU_ERROR && root->flags & PATTERN_VAGUE;

	if (root->role < ROLE_ERROR || root->role > ROLE_FATAL || (is_specific(root) && !is_echo) ||
	    root->from_report)
		return NULL;
	VEC_EACH (item, &findings->list) {
		struct finding *finding = *item;
		bool is_before = finding->position < root->position;

		if (finding == root || finding->role != ROLE_ERROR || !is_specific(finding))
			continue;
		if (is_before ? root->position < finding->shown.end + NEXT_TO
			      : finding->position == root->shown.interrupted_at ||
					(root->role == ROLE_ERROR && !is_specific(root) &&
					 finding->position < root->shown.end + NEXT_TO))
			return finding;
	}
	return NULL;
}

static bool is_within(const struct aside *aside, const struct finding *finding)
{
	return aside->position >= finding->position && aside->position <= finding->shown.end;
}

/* Reads the quoted text as a log: all of it, or only what stands in the finding `within`. */
static struct finding *quoted_root(struct findings *quoted, const struct findings *findings,
				   const struct finding *within)
{
	struct finding *root;
	struct buf text = {0};

	findings_release(quoted);
	*quoted = (struct findings){.context = findings->context};
	VEC_EACH (aside, &findings->asides.list)
		if (aside->kind == ASIDE_QUOTED && (!within || is_within(aside, within)))
			buf_printf(&text, "%s\n=== end ===\n", buf_string(&aside->text));
	if (text.len)
		log_read(quoted, buf_span(&text), false);
	buf_release(&text);
	root = root_choose(quoted, false);
	if (root && only_says_failed(root, &quoted->context))
		root = best_with_reason(quoted, NULL);
	return root && root->role >= ROLE_FOLLOW_ON ? root : NULL;
}

/* The stretch of the log in which a guess is looked for. */
struct search {
	uint64_t start, end;
	bool takes_wrappers;
};

/* Of the last burst of such lines, the first: the others tend to follow from it. */
static const struct aside *first_of_last_burst(const struct findings *findings,
					       enum aside_kind kind, struct search search)
{
	const struct aside *first = NULL;
	uint64_t latest = 0;

	VEC_EACH (aside, &findings->asides.list) {
		struct span text = buf_span(&aside->text);

		if (aside->kind != kind || aside->position < search.start ||
		    aside->position >= search.end ||
		    (!search.takes_wrappers && !span_find(span_trim(text), ":\n") &&
		     text_only_says_failed(findings->context.stacks, text)))
			continue;
		if (!first || aside->position > latest + ONE_BURST)
			first = aside;
		latest = aside->position + text.len;
	}
	return first;
}

static uint64_t back_from(uint64_t position, uint64_t reach)
{
	return position - MIN(position, reach);
}

/* The more the root says itself, the nearer and the plainer a line must be to displace it. */
static const struct aside *guess_behind(const struct findings *findings, const struct finding *root)
{
	struct search search = {0, findings->length, false};
	const struct aside *guess;

	if (root->role == ROLE_ERROR)
		search = (struct search){back_from(root->position, ONE_BURST),
					 root->shown.end + ONE_BURST, false};
	else if (root->role == ROLE_FATAL)
		search = (struct search){back_from(root->position, LONG_BEFORE), root->position,
					 false};
	if ((guess = first_of_last_burst(findings, ASIDE_LIKELY, search)) ||
	    root->role == ROLE_ERROR || (root->role == ROLE_FATAL && finding_is_check(root)))
		return guess;
	if (is_specific(root))
		search = (struct search){back_from(root->position, NEXT_TO), root->position, false};
	guess = first_of_last_burst(findings, ASIDE_POSSIBLE, search);
	return guess ? guess : first_of_last_burst(findings, ASIDE_FAINT, search);
}

/*
 * With no other sign of failure, an error counts unless the program went on to succeed, and a
 * lesser line only among its last words.
 */
static const struct aside *guess_alone(const struct findings *findings)
{
	struct search all = {findings->asides.success_at, findings->length, false}, last = all;
	const struct aside *guess = first_of_last_burst(findings, ASIDE_LIKELY, all), *wrapper;

	if (guess)
		return guess;
	all.takes_wrappers = true;
	wrapper = first_of_last_burst(findings, ASIDE_LIKELY, all);
	if (!wrapper)
		last.start = MAX(last.start, back_from(last.end, LAST_WORDS));
	if ((guess = first_of_last_burst(findings, ASIDE_POSSIBLE, last)))
		return guess;
	last.takes_wrappers = true;
	wrapper = wrapper ? wrapper : first_of_last_burst(findings, ASIDE_POSSIBLE, last);
	guess = wrapper ? first_of_last_burst(findings, ASIDE_FAINT, last) : NULL;
	return guess ? guess : wrapper;
}

/* A program often says what went wrong, and then crashes on it. */
static const struct aside *last_words_of(const struct findings *findings,
					 const struct finding *root)
{
	struct search search = {back_from(root->position, ONE_BURST), root->position, false};
	const struct aside *guess;

	if (root->role != ROLE_FOLLOW_ON || root->cause.kind != KIND_HOST_CRASH)
		return NULL;
	if ((guess = first_of_last_burst(findings, ASIDE_LIKELY, search)))
		return guess;
	search.start = back_from(root->position, NEXT_TO);
	return first_of_last_burst(findings, ASIDE_POSSIBLE, search);
}

enum cause_kind reason_kind_in(struct stacks *stacks, struct span text)
{
	struct match match;
	struct span line;

	while (span_split(&text, '\n', &line))
		VEC_EACH (pattern, &stacks->all.patterns)
			if (pattern->role == ROLE_GUESS && pattern->kind &&
			    regex_match(&pattern->match, line, &match))
				return pattern->kind;
	return KIND_EXCEPTION;
}

static bool adjoin(const struct findings *findings, const struct aside *first)
{
	const struct aside *second = first + 1;

	return first->kind != ASIDE_QUOTED && first->kind != ASIDE_FAINT &&
	       second->kind != ASIDE_QUOTED && second->kind != ASIDE_FAINT &&
	       second->position <= first->position + first->text.len + NEXT_LINE &&
	       !text_only_says_failed(findings->context.stacks, buf_span(&first->text)) &&
	       !text_only_says_failed(findings->context.stacks, buf_span(&second->text));
}

/* Errors on consecutive lines tell one story, from its start. */
static struct finding *finding_from_guess(const struct findings *findings,
					  const struct aside *guess)
{
	const struct aside *last = VEC_LAST(&findings->asides.list);
	struct finding *finding;

	guess -= guess > findings->asides.list.items && adjoin(findings, guess - 1);
	finding = finding_new(ROLE_HINT, KIND_EXCEPTION, guess->position);
	finding->flags = PATTERN_VAGUE;
	finding->shown.file = xstrdup(guess->file);
	finding->shown.line = guess->line;
	buf_add(&finding->message, buf_span(&guess->text));
	for (int i = 1; i < MOST_JOINED && guess < last && adjoin(findings, guess); i++) {
		guess++;
		if (!span_holds(buf_span(&finding->message), buf_span(&guess->text)))
			buf_printf(&finding->message, "\n%s", buf_string(&guess->text));
	}
	finding->cause.kind = reason_kind_in(findings->context.stacks, buf_span(&finding->message));
	return finding;
}

static void give_way(struct reason *reason, struct finding *finding, bool is_own)
{
	if (!finding)
		return;
	reason->wrapper = reason->finding;
	reason->finding = finding;
	reason->is_own = is_own;
}

static bool names_a_test(const struct finding *finding)
{
	return finding->is_failed_test;
}

static void take_guess(struct reason *reason, const struct findings *findings,
		       const struct aside *guess)
{
	const struct finding *root = reason->finding;

	if (!guess || (root && guess->position == root->position && root->role != ROLE_HINT))
		return;
	findings_release(&reason->quoted);
	give_way(reason, finding_from_guess(findings, guess), false);
	VEC_PUSH(&reason->quoted.list, reason->finding);
	reason->is_guess = true;
	if (root && is_specific(root) && root->cause.kind != KIND_HOST_CRASH &&
	    !is_specific(reason->finding))
		reason->finding->cause.kind = root->cause.kind;
}

struct reason reason_find(const struct findings *findings, struct finding *root)
{
	struct reason reason = {
		.finding = root, .quoted = {.context = findings->context}, .is_own = true};
	struct finding *own, *quoted;

	if (root && !only_says_failed(root, &findings->context)) {
		quoted = quoted_root(&reason.quoted, findings, root);
		if (quoted && (is_specific(quoted) || (quoted->in_python && !is_specific(root))))
			give_way(&reason, quoted, false);
		else
			give_way(&reason, error_next_to(findings, root), true);
		if (reason.finding == root)
			take_guess(&reason, findings, last_words_of(findings, root));
		return reason;
	}
	own = root ? best_with_reason(findings, root) : NULL;
	quoted = quoted_root(&reason.quoted, findings, NULL);
	if (quoted && (!own || own->role < ROLE_ERROR || own->position == root->position)) {
		give_way(&reason, quoted, false);
		reason.is_guess = !root;
	} else if (own) {
		give_way(&reason, own, true);
	} else {
		take_guess(&reason, findings,
			   root ? guess_behind(findings, root) : guess_alone(findings));
	}
	/* Failing that, a test's name says more than its runner's exit status. */
	if (root && reason.finding == root && root->in_python &&
	    root->cause.kind == KIND_EXCEPTION && !root->from_report)
		give_way(&reason, root_best(findings, names_a_test), true);
	reason.is_guess |= reason.finding && reason.finding->role == ROLE_HINT;
	return reason;
}

void reason_release(struct reason *reason)
{
	findings_release(&reason->quoted);
}
