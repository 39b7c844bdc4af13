#include "diagnose/findings.h"

#include "diagnose/frames.h"
#include "diagnose/signature.h"

enum {
	MOST_FINDINGS = 1000,
	MOST_WITH_FRAMES = 100,
	MOST_STACKS = 32,
	MOST_LOOKED_UP = 64, /* each costs a reading of its source files */
	MOST_HINTS = 5000,
	MOST_REPEATS = 15,
	LONGEST_REPEAT = 600
};

int finding_weight(const struct finding *finding)
{
	int detail = 2 * (finding->flags & PATTERN_PRECISE && finding->role < ROLE_FATAL) +
		     (finding->role == ROLE_STICKY
			      ? finding->status != NULL
			      : !(finding->cause.vague && finding->role < ROLE_FOLLOW_ON));

	if (finding->is_failed_test)
		return 8 * ROLE_EXIT + 4 + (finding->strength > 0);
	return finding->role <= ROLE_SANITIZER ? 8 * (int)finding->role + detail : 0;
}

/* How often a GPU thread, a rank or a retry repeats an error is chance; a check's count is not. */
static bool is_counted(const struct finding *finding)
{
	return !finding->cause.rank && (finding->role == ROLE_FATAL ||
					(finding_is_check(finding) && !finding->is_failed_test));
}

/* Cases that differ only in their numbers are one finding, so it keeps what each of them said. */
static void note_repeat(struct finding *known, const struct finding *repeat)
{
	if (repeat->mark.count && known->repeats.len < MOST_REPEATS &&
	    repeat->said.len <= LONGEST_REPEAT &&
	    !span_equals(buf_span(&repeat->said), buf_string(&known->said)))
		strvec_push_unique(&known->repeats, buf_string(&repeat->said));
}

static bool merge_repeat(struct findings *findings, const struct finding *finding)
{
	for (size_t i = findings->list.len; i--;) {
		struct finding *known = findings->list.items[i];

		if (known->identity != finding->identity || known->role != finding->role ||
		    known->from_report != finding->from_report ||
		    !string_equals(known->mark.signature, finding->mark.signature))
			continue;
		known->mark.count += MIN(finding->mark.count, INT32_MAX - known->mark.count);
		known->mark.magnitude = MAX(known->mark.magnitude, finding->mark.magnitude);
		known->mark.mismatches = MAX(known->mark.mismatches, finding->mark.mismatches);
		known->mark.occurrences |= finding->mark.occurrences;
		known->in_passed_test = false;
		note_repeat(known, finding);
		return true;
	}
	return false;
}

void findings_remove(struct findings *findings, size_t at)
{
	finding_free(findings->list.items[at]);
	memmove(findings->list.items + at, findings->list.items + at + 1,
		(--findings->list.len - at) * sizeof(struct finding *));
}

/* Past the limits, only a finding that may be the root keeps its frames or its place. */
static bool make_room(struct findings *findings, struct finding *finding)
{
	int weight = finding_weight(finding);
	size_t as_good = 0;

	if (findings->list.len < MOST_WITH_FRAMES || finding->role == ROLE_STACK)
		return true;
	for (size_t i = 0; i < findings->list.len && as_good < 4; i++)
		as_good += finding_weight(findings->list.items[i]) >= weight;
	if (as_good == 4) {
		if (findings->list.len < MOST_FINDINGS)
			finding->mark.site = finding_site(finding, &findings->context);
		VEC_EACH (frame, &finding->cause.frames)
			shape_release(&frame_shape, frame);
		VEC_RELEASE(&finding->cause.frames);
		strvec_release(&finding->parts);
	}
	findings->overflowed |= findings->list.len >= MOST_FINDINGS;
	return findings->list.len < MOST_FINDINGS || as_good < 4;
}

static void take_kind_from_origin(struct finding *finding, const struct stacks *stacks)
{
	VEC_EACH (frame, &finding->cause.frames)
		VEC_EACH (origin, &stacks->all.origins)
			if (finding->cause.kind == KIND_EXCEPTION && frame->file &&
			    strstr(frame->file, origin->path))
				finding->cause.kind = origin->kind;
}

/* A result that should have been cudaSuccess differs from it by the error's code. */
static void take_kind_from_result(struct finding *finding, const struct stacks *stacks)
{
	const struct gpu_status *status;

	if (finding->cause.kind != KIND_ASSERTION || !(finding->flags & PATTERN_MASKED) ||
	    finding->in_python ||
	    !(finding->mark.magnitude >= 1 && finding->mark.magnitude < INT32_MAX) ||
	    !(status = stacks_status_by_code(stacks, (int)finding->mark.magnitude)))
		return;
	finding->cause.kind = status->kind;
	finding->status = status;
	finding->cause.sticky = status->sticky;
	finding->role = status->sticky ? ROLE_STICKY : finding->role;
	buf_printf(&finding->message, "\nerror %d: %s", status->code, status->text);
}

static bool is_worth_keeping(struct findings *findings, struct finding *finding)
{
	if (finding->only_a_warning && finding->role < ROLE_STICKY)
		return false;
	take_kind_from_origin(finding, findings->context.stacks);
	take_kind_from_result(finding, findings->context.stacks);
	/* A native check has no stack, but its place is one frame of it. */
	if (finding->flags & PATTERN_THROWN && finding->cause.file && !finding->cause.frames.len)
		frames_add(&finding->cause, (struct frame){.function = xstrdup(finding->function),
							   .file = xstrdup(finding->cause.file),
							   .line = finding->cause.line});
	frames_settle(&finding->cause, &findings->context);
	if (finding->role == ROLE_STACK)
		return (finding->cause.kernel || finding->cause.block ||
			finding->flags & PATTERN_CURRENT ||
			frames_first_on_host(&finding->cause)) &&
		       findings->stacks++ < MOST_STACKS;
	findings->hints += finding->role == ROLE_HINT;
	findings->overflowed |= findings_full_of_hints(findings);
	finding->mark.count = MAX(finding->mark.count, (int)is_counted(finding));
	if (finding->flags & PATTERN_THROWN && findings->seen <= MOST_LOOKED_UP)
		finding->mark.occurrences = frames_occurrence(&finding->cause, &findings->context);
	finding_sign(finding, &findings->context);
	return !merge_repeat(findings, finding) && make_room(findings, finding);
}

void findings_add(struct findings *findings, struct finding *finding)
{
	findings->seen++;
	if (is_worth_keeping(findings, finding))
		VEC_PUSH(&findings->list, finding);
	else
		finding_free(finding);
}

void findings_forgive(struct findings *findings, const char *stream, uint64_t since,
		      enum role up_to)
{
	for (size_t i = findings->list.len; i--;) {
		struct finding *finding = findings->list.items[i];

		if (finding->position < since || finding->role > up_to || finding->is_failed_test ||
		    (stream && !string_equals(stream, finding->stream)))
			continue;
		/* A test may pass and still leave the fault that the next one trips over. */
		if (finding->role >= ROLE_STICKY)
			finding->in_passed_test = true;
		else
			findings_remove(findings, i);
	}
}

bool findings_full_of_hints(const struct findings *findings)
{
	return findings->hints >= MOST_HINTS;
}

void findings_release(struct findings *findings)
{
	VEC_EACH (finding, &findings->list)
		finding_free(*finding);
	VEC_RELEASE(&findings->list);
	asides_release(&findings->asides);
}
