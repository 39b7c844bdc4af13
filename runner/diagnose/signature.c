#include "diagnose/signature.h"

#include "base/strmap.h"
#include "base/text.h"
#include "diagnose/frames.h"
#include "diagnose/normalise.h"

#include <inttypes.h>

enum {
	LONGEST_SIGNATURE = 300,
	TOP_FRAMES = 3
};

struct signer {
	const struct finding *finding;
	const struct stacks *stacks;
	const char *root;
	struct buf signature, context;
	bool drops_comments;
};

static void put(const struct signer *signer, struct buf *out, struct span text,
		enum numbers numbers)
{
	if (!text.len)
		return;
	buf_puts(out, " | ");
	text_normalise(out, text, signer->root, numbers);
}

/* Such as a linter's, which a change may add to a line that already fails. */
static struct span without_comment(struct span line)
{
	char quote = 0;

	for (size_t i = 0; i < line.len; i++) {
		if (line.data[i] == '\\')
			i++;
		else if (line.data[i] == quote)
			quote = 0;
		else if (!quote && (line.data[i] == '"' || line.data[i] == '\''))
			quote = line.data[i];
		else if (!quote && span_starts(span_from(line, i), " # "))
			return (struct span){line.data, i};
	}
	return line;
}

static void put_source(const struct signer *signer, struct buf *out, const char *text)
{
	put(signer, out, signer->drops_comments ? without_comment(span_of(text)) : span_of(text),
	    NUMBERS_KEPT);
}

static void put_function(struct buf *out, const struct frame *frame)
{
	if (!frame->function)
		return;
	buf_puts(out, " | ");
	function_bare_name(out, frame->function);
}

/* A crash or a hang has no message to speak of, so it is known by where it happened. */
static bool is_known_by_stack(const struct finding *finding)
{
	return finding->cause.kind == KIND_HOST_CRASH || finding->cause.kind == KIND_TIMEOUT;
}

static int put_top_frames(struct signer *signer, bool of_user)
{
	int count = 0;

	VEC_EACH (frame, &signer->finding->cause.frames)
		if (frame->function && frame->framework != of_user && count < TOP_FRAMES &&
		    !frame_is_there_by_chance(&signer->finding->cause, frame)) {
			put_function(&signer->signature, frame);
			count++;
		}
	return count;
}

/* The named callers of stripped code say too little about where in it a crash was. */
static bool crashed_in_unnamed_code(const struct signer *signer)
{
	if (signer->finding->cause.kind != KIND_HOST_CRASH)
		return false;
	VEC_EACH (frame, &signer->finding->cause.frames) {
		if (!frame->framework)
			return false;
		if (!frame->function && !frame->file && frame->module &&
		    !is_framework_path(signer->stacks, frame->module))
			return true;
	}
	return false;
}

/*
 * A project's extension may be installed like any other package, so a crash under Python is also
 * known by the innermost functions of whichever library it was in. False if that one is stripped.
 */
static bool put_crash_site(struct signer *signer)
{
	const struct cause *cause = &signer->finding->cause;
	int count = 0;

	VEC_EACH (frame, &cause->frames) {
		if (frame->language != FRAME_NATIVE || frame_is_of_runtime(signer->stacks, frame) ||
		    frame_is_there_by_chance(cause, frame))
			continue;
		if (!frame->function && !count)
			return false;
		if (count++ < TOP_FRAMES)
			put_function(&signer->context, frame);
	}
	return true;
}

/* The same check in a helper is another failure when another line of the test reached it. */
static void put_call_path(struct signer *signer)
{
	bool from_device = finding_is_known_from_device(signer->finding);

	VEC_EACH (frame, &signer->finding->cause.frames) {
		if (frame->framework || (from_device && frame->language != FRAME_DEVICE) ||
		    frame_is_there_by_chance(&signer->finding->cause, frame))
			continue;
		put_function(&signer->context, frame);
		put_source(signer, &signer->context, frame->source);
	}
}

static void put_innermost_python(const struct signer *signer, struct buf *out)
{
	VEC_EACH (frame, &signer->finding->cause.frames)
		if (frame->language == FRAME_PYTHON) {
			put_source(signer, out, frame->source);
			break;
		}
}

/* Gives false if nothing but a generic message identifies the failure. */
static bool put_origin(struct signer *signer)
{
	const struct finding *finding = signer->finding;
	const struct frame *user = frames_first_on_host(&finding->cause);
	struct buf *out = &signer->signature;

	put_source(signer, out, buf_string(&finding->check));
	if (finding->cause.kind == KIND_COMPILE_ERROR)
		return true;
	if (finding->cause.kernel) {
		buf_puts(out, " | ");
		function_bare_name(out, finding->cause.kernel);
		return true;
	}
	if (finding_is_known_from_device(finding) && finding->check.len)
		return true;
	if (crashed_in_unnamed_code(signer) && finding->role != ROLE_SANITIZER &&
	    !frames_have(&finding->cause, FRAME_PYTHON))
		return false;
	if (finding->has_interpreter_stack && finding->cause.kind == KIND_HOST_CRASH &&
	    !put_crash_site(signer))
		return false;
	if (is_known_by_stack(finding))
		return put_top_frames(signer, true) || finding->check.len ||
		       (finding->cause.kind == KIND_HOST_CRASH && finding->role == ROLE_SANITIZER &&
			put_top_frames(signer, false));
	if (user && (finding_is_check(finding) || finding->cause.sticky)) {
		put_function(out, user);
		put_source(signer, out, user->source);
		return finding->check.len || user->source || user->function;
	}
	put_innermost_python(signer, out);
	return finding->check.len != 0;
}

static void put_message(struct signer *signer)
{
	const struct finding *finding = signer->finding;
	struct span rest = finding_message_after_type(finding), headline = rest;

	span_split(&rest, '\n', &headline);
	/* Whoever reports a sticky error words it differently. */
	if (finding->status && finding->status->sticky && finding->role == ROLE_STICKY)
		headline = span_of(finding->status->text);
	else if (finding->parts.len && !(finding->flags & PATTERN_PRECISE))
		headline = span_of(finding->parts.items[0]); /* the same whichever finished first */
	else if (finding->cause.kind == KIND_DEVICE_ASSERT && finding->check.len)
		headline = span_of("");
	else if (finding->cause.kind != KIND_COMPILE_ERROR)
		put_source(signer, &signer->signature, finding->cause.type);
	put(signer, &signer->signature, headline, NUMBERS_DROPPED);
	if (finding->role <= ROLE_WRAPPER && !(finding->flags & PATTERN_THROWN))
		put(signer, &signer->context, headline, NUMBERS_SMALL_KEPT);
}

static void put_circumstances(struct signer *signer)
{
	const struct finding *finding = signer->finding;
	struct buf *out = &signer->context;

	put(signer, out, span_of(finding->test), NUMBERS_KEPT);
	put(signer, out, span_of(finding->label), NUMBERS_SMALL_KEPT);
	buf_putc(out, (char)('0' + finding->saw_nan + 2 * finding->saw_infinity));
	buf_putc(out, (char)('1' + finding->length_order));
	/* The value in a check of a GPU call's result is an error code. */
	if (finding_is_check(finding) && finding->flags & PATTERN_MASKED)
		buf_printf(out, "%g", finding->mark.magnitude);
}

static void put_context(struct signer *signer)
{
	const struct finding *finding = signer->finding;
	struct buf *out = &signer->context;

	put_call_path(signer);
	put(signer, out, span_of(finding->cause.kernel), NUMBERS_KEPT);
	put_circumstances(signer);
	VEC_EACH (part, &finding->parts)
		buf_puts(out, *part);
	for (size_t i = 0; i < WORD_SLOTS; i++)
		if (finding->words[i])
			buf_printf(out, " %zu:%" PRIx64, i, finding->words[i]);
}

static bool has_empty_message(const struct finding *finding)
{
	const struct frame *user = frames_first_on_host(&finding->cause);

	return !finding_message_after_type(finding).len && !finding->check.len &&
	       !(user && user->source &&
		 (finding_is_check(finding) || strstr(user->source, "assert")));
}

static char *shortened(struct buf *signature)
{
	uint64_t hash = hash_bytes(HASH_START, buf_span(signature));

	if (signature->len > LONGEST_SIGNATURE) {
		buf_truncate(signature, utf8_head(buf_span(signature), LONGEST_SIGNATURE).len);
		buf_printf(signature, "... %016" PRIx64, hash);
	}
	return buf_detach(signature);
}

bool finding_is_known_by_message(const struct finding *finding)
{
	return finding->role > ROLE_EXIT && finding->role < ROLE_STICKY && !finding->cause.sticky &&
	       !is_known_by_stack(finding) && !finding->parts.len;
}

/* A formatter changes spaces and quotes, and nothing about what failed. */
static uint64_t hash_source(struct span source)
{
	uint64_t hash = HASH_START;

	for (size_t i = 0; i < source.len; i++)
		if (source.data[i] != ' ')
			hash = hash_bytes(hash, source.data[i] == '\''
							? span_of("\"")
							: (struct span){source.data + i, 1});
	return hash;
}

static uint64_t hash_site(const struct finding *finding, const struct log_context *context)
{
	struct signer signer = {.finding = finding,
				.stacks = context->stacks,
				.root = context->root,
				.drops_comments = true};
	struct buf *out = &signer.context;
	const char *kernel = finding->cause.kernel;
	uint64_t hash;

	buf_puts(out, cause_kind_names[finding->cause.kind]);
	put_source(&signer, out, buf_string(&finding->check));
	if (finding->cause.kind != KIND_COMPILE_ERROR) {
		put_source(&signer, out, finding->cause.type);
		put_innermost_python(&signer, out);
	}
	put_call_path(&signer);
	/* A name in the message is compared with the rest of that, and may prove to be noise. */
	if (kernel && !span_find(buf_span(&finding->said), kernel))
		put_source(&signer, out, kernel);
	put_circumstances(&signer);
	hash = hash_source(buf_span(out));
	buf_release(out);
	return hash;
}

/* GoogleTest prints only the first elements, so two vectors may look the same. */
static bool shows_no_difference(struct span said)
{
	struct span line;

	while (span_split(&said, '\n', &line))
		if (span_find(line, ", ... }") && span_holds(said, span_trim(line)))
			return true;
	return false;
}

static bool compares_arrays(struct span source, struct span said)
{
	bool is_near = span_find(source, "abs(") || span_find(source, "close(") ||
		       span_find(source, "approx(");

	if (span_find(source, "allclose(") || span_find(source, "array_equal(") ||
	    span_find(source, "torch.equal("))
		return true;
	if (!span_find(said, "False"))
		return false;
	if (span_find(source, ".all("))
		return is_near || span_find(source, "==");
	return (span_find(source, " all(") || span_find(source, "(all(")) &&
	       (is_near || span_find(source, "zip("));
}

/* What a framework prints of large arrays is their corners, or nothing. */
static bool is_unmeasured(const struct finding *finding)
{
	const struct frame *user = frames_first_of_user(&finding->cause, FRAME_PYTHON);
	struct span source = span_of(user ? user->source : NULL), said = buf_span(&finding->said);

	if (!finding_is_check(finding) || finding->has_error || span_find(source, "assert_") ||
	    span_find(said, " elements differ") || span_find(said, "where the shapes "))
		return false;
	return shows_no_difference(said) ||
	       (compares_arrays(source, said) &&
		(finding->mark.magnitude <= 0 || span_find(said, "...")));
}

void finding_sign(struct finding *finding, const struct log_context *context)
{
	struct signer signer = {
		.finding = finding, .stacks = context->stacks, .root = context->root};
	/* The parts of an aggregated error come in any order, so its lines cannot be hashed. */
	uint64_t hash = finding->parts.len ? HASH_START : finding->rest_hash;
	bool generic = finding->flags & PATTERN_VAGUE ||
		       (finding->role == ROLE_EXIT && !(finding->flags & PATTERN_STOPPED)) ||
		       (finding->cause.sticky && finding->role == ROLE_STICKY);

	strvec_sort(&finding->parts);
	buf_puts(&signer.signature, cause_kind_names[finding->cause.kind]);
	if (context->opaque)
		put_source(&signer, &signer.signature, finding->test);
	/* Of a summary line only the number of failures matters, and the mark's count holds that.
	 */
	if (!finding->is_failed_test && !(finding->role == ROLE_EXIT && finding->mark.count))
		put_message(&signer);
	finding->cause.vague = (!put_origin(&signer) && generic) || has_empty_message(finding);
	put_context(&signer);
	finding->mark.not_finite = finding->saw_nan || finding->saw_infinity;
	finding->mark.unmeasured = is_unmeasured(finding);
	hash = hash_bytes(hash, buf_span(&signer.context));
	finding->identity = hash_bytes(hash, buf_span(&signer.signature));
	string_replace(&finding->mark.signature, shortened(&signer.signature));
	string_replace(&finding->mark.context, xasprintf("%016" PRIx64, hash));
	buf_release(&signer.context);
}

char *finding_site(const struct finding *finding, const struct log_context *context)
{
	return xasprintf("%016" PRIx64, finding_is_known_by_message(finding)
						? hash_site(finding, context)
						: finding->identity);
}
