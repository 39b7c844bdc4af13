#include "diagnose/conclusion.h"

#include "base/encoding.h"
#include "base/secrets.h"
#include "base/text.h"
#include "diagnose/child.h"
#include "diagnose/frames.h"
#include "diagnose/normalise.h"
#include "diagnose/place.h"
#include "diagnose/signature.h"
#include "model/evidence.h"

static void clean(char **text)
{
	struct buf decoded = {0}, cleaned = {0};

	if (!*text)
		return;
	text_decode(&decoded, span_of(*text));
	text_clean(&cleaned, buf_span(&decoded));
	secrets_redact(&cleaned);
	string_replace(text, buf_detach(&cleaned));
	buf_release(&decoded);
}

static void clean_strings(const struct shape *shape, void *object)
{
	for (const struct field *field = shape->fields; field->key; field++)
		if (field->type == FIELD_STRING)
			clean((char **)((char *)object + field->offset));
}

static char *compose_message(const struct finding *root, const struct log_context *context)
{
	struct buf message = {0}, whole = {0};
	struct span rest, line = span_of("");

	if (context->explaining)
		finding_show(&whole, root);
	rest = buf_span(context->explaining ? &whole : &root->message);
	span_split(&rest, '\n', &line);
	line = span_trim(line);
	buf_add(&message, line);
	/* A first line that only announces the next one says too little by itself. */
	if (line.len && line.data[line.len - 1] == ':' && root->check.len)
		buf_printf(&message, " %s", buf_string(&root->check));
	else if (line.len && line.data[line.len - 1] == ':' && span_split(&rest, '\n', &line))
		buf_printf(&message, " %.*s", SPAN_ARGS(span_trim(line)));
	if (rest.len) {
		buf_putc(&message, '\n');
		buf_add(&message, rest);
	}
	for (size_t i = 0; i < message.len; i++)
		if (!message.data[i])
			message.data[i] = ' ';
	if (!message.len)
		buf_puts(&message,
			 root->cause.type ? root->cause.type : "failed without a message");
	buf_release(&whole);
	return buf_detach(&message);
}

/* Native frameworks also print each failure that they report. */
static bool echoes_report(const struct finding *finding, const struct findings *findings)
{
	VEC_EACH (item, &findings->list)
		if ((*item)->from_report && !(*item)->in_python && !finding->in_python &&
		    finding->flags & PATTERN_THROWN && (*item)->cause.line == finding->cause.line &&
		    (*item)->cause.kind == finding->cause.kind)
			return true;
	return false;
}

/* Whether a second run must show this finding too, to count as the same failure. */
static bool is_a_failure_of_its_own(const struct finding *finding, const struct findings *findings,
				    bool opaque)
{
	if (!finding_weight(finding) || finding->in_passed_test)
		return false;
	if (finding->from_report)
		return true;
	/* Which ranks and watchdogs get to complain is a matter of timing. */
	if (finding->flags & PATTERN_MASKED && finding->role < ROLE_ERROR)
		return false;
	return opaque || (finding->role >= ROLE_FATAL && !echoes_report(finding, findings));
}

/* Which call trips over a GPU fault, and with which error, differs from run to run. */
static bool follows_from(const struct finding *finding, const struct finding *root)
{
	return finding != root && finding_is_known_from_device(root) &&
	       (finding->role == ROLE_STICKY || finding->role == ROLE_FOLLOW_ON);
}

/* Redaction may have made two results alike. pytest's explanations are no part of the result. */
static bool hides_a_value(struct span text)
{
	struct span line;

	while (span_split(&text, '\n', &line))
		if (!span_starts(line, " + ") && span_find(line, REDACTED) &&
		    (span_find(line, "'") || span_find(line, "\"")))
			return true;
	return false;
}

static void add_text(struct failure_mark *mark, const struct finding *finding, struct span said,
		     const struct log_context *context)
{
	const char *root = context->root;
	struct buf text = {0};
	char *cleaned;

	text_relative(&text, finding_said_after_type(finding, said), root);
	if (finding->prefix_words) {
		buf_putc(&text, '\n');
		text_relative(&text, span_of(finding->prefix_words), root);
	}
	for (size_t i = 0; i < text.len; i++)
		text.data[i] = (char)(text.data[i] ? text.data[i] : ' ');
	text_sort_items(&text);
	/* A version often names the commit, too briefly to look like a hash. */
	if (context->revision) {
		text_mask_commit(&text, context->revision->commit);
		text_mask_commit(&text, context->revision->base);
	}
	cleaned = buf_detach(&text);
	clean(&cleaned);
	mark->unmeasured |= finding_is_check(finding) && hides_a_value(span_of(cleaned));
	strvec_push_owned(&mark->texts, cleaned);
}

static void add_mark(struct cause *cause, const struct finding *finding,
		     const struct log_context *context)
{
	struct failure_mark copy = finding->mark;

	copy.signature = xstrdup(copy.signature);
	clean(&copy.signature);
	VEC_EACH (known, &cause->marks)
		if (string_equals(known->context, copy.context) &&
		    string_equals(known->signature, copy.signature)) {
			free(copy.signature);
			return;
		}
	copy.context = xstrdup(copy.context);
	copy.site = copy.site ? xstrdup(copy.site) : finding_site(finding, context);
	if (finding_is_known_by_message(finding)) {
		add_text(&copy, finding, buf_span(&finding->said), context);
		VEC_EACH (repeat, &finding->repeats)
			add_text(&copy, finding, span_of(*repeat), context);
	}
	VEC_PUSH(&cause->marks, copy);
}

static void add_marks(struct cause *cause, const struct finding *root,
		      const struct findings *findings)
{
	bool of_child = finding_is_bare_status(root, &findings->context);
	int64_t named = 0, explained = 0;

	add_mark(cause, root, &findings->context);
	VEC_EACH (item, &findings->list) {
		const struct finding *finding = *item;

		if (finding != root &&
		    !is_a_failure_of_its_own(finding, findings,
					     of_child || findings->context.opaque))
			continue;
		/* In an opaque program it may be all that explains another inner test. */
		if (!findings->context.opaque && follows_from(finding, root))
			continue;
		add_mark(cause, finding, &findings->context);
		named += finding->is_failed_test;
		cause->stopped |= findings->context.opaque && finding->flags & PATTERN_STOPPED;
		if (finding->role != ROLE_EXIT && !finding->cause.vague &&
		    !finding_is_bare_status(finding, &findings->context))
			explained += MAX(finding->mark.count, 1);
		/* A bare GPU error beside a located fault is that fault, seen from the host. */
		cause->vague |= finding->cause.vague &&
				(finding->role == ROLE_FATAL ||
				 (finding->role == ROLE_STICKY && !finding_is_gpu_fault(root)));
	}
	cause->garbled = findings->garbled;
	cause->vague |= named > explained || (of_child && !explained) || findings->overflowed;
}

static void order_race(struct cause *cause)
{
	int line = cause->line;

	if (cause->other_line && cause->other_line < line &&
	    string_equals(cause->file, cause->other_file)) {
		cause->line = cause->other_line;
		cause->other_line = line;
	}
}

static void shorten_kernel(struct cause *cause)
{
	struct buf name = {0};

	if (!cause->kernel)
		return;
	function_bare_name(&name, cause->kernel);
	string_replace(&cause->kernel, buf_detach(&name));
}

struct cause *conclude(struct finding *root, const struct findings *findings)
{
	const struct log_context *context = &findings->context;
	bool needs_source;
	struct cause *cause;

	/* An imported result has no tree to read, so source lines are compared only where needed.
	 */
	needs_source = root->cause.kind == KIND_HOST_CRASH || root->cause.kind == KIND_TIMEOUT;
	if (needs_source) {
		root->mark.occurrences = frames_occurrence(&root->cause, context);
		frames_consult_tree(&root->cause, context);
	}
	finding_sign(root, context);
	cause = cause_copy(&root->cause);
	if (!needs_source)
		frames_consult_tree(cause, context);
	if (context->explaining)
		place_from_words(cause, root, context->stacks);
	frames_give_place(cause);
	order_race(cause);
	shorten_kernel(cause);
	cause->message = compose_message(root, context);
	cause->masked = root->flags & PATTERN_MASKED;
	cause->other_errors = MAX(root->part_count - 1, 0);
	add_marks(cause, root, findings);
	clean_strings(&cause_shape, cause);
	VEC_EACH (frame, &cause->frames)
		clean_strings(&frame_shape, frame);
	return cause;
}
