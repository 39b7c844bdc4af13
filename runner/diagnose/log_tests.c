/* The tests inside a log: errors belong to the test that printed them, and count only if it fails.
 */
#include "diagnose/log_stream.h"

static void start_test(const struct log_state *state, struct stream *stream,
		       const struct log_line *line, const struct pattern *pattern,
		       const struct match *match)
{
	bool is_heading = pattern->flags & PATTERN_CURRENT,
	     opaque = state->findings->context.opaque;

	/* In a single test's output, whether its own name is still to be seen is a matter of
	 * timing. */
	if (opaque || state->is_report)
		string_replace(&stream->test, name_from(match->groups[GROUP_TEST]));
	stream->test_position = line->position;
	python_trace_reset(&stream->python);
	/* A heading of pytest's is followed by the test's source. */
	stream->python.in_entry = pattern->flags & PATTERN_PYTHON;
	stream->in_account = is_heading && opaque;
	stream->in_test = !is_heading;
	if (is_heading)
		stream->last_active = line->number;
}

static void pass_test(struct log_state *state, struct stream *stream, const struct match *match)
{
	char *other = name_from(match->groups[GROUP_STREAM]);

	if (other)
		findings_forgive(state->findings, other, 0, ROLE_FAULT);
	else if (stream->in_test)
		findings_forgive(state->findings, stream->name, stream->test_position, ROLE_FAULT);
	if (!other && stream->in_test && !stream->name)
		asides_forgive(&state->findings->asides, stream->test_position);
	free(other);
}

static void fail_test(struct log_state *state, struct stream *stream, const struct log_line *line,
		      const struct pattern *pattern, const struct match *match)
{
	struct finding *finding = stream_new_finding(
		state, stream, line, ROLE_EXIT, pattern->kind ? pattern->kind : KIND_EXCEPTION);

	if (match->groups[GROUP_TEST].len)
		string_replace(&finding->test, name_from(match->groups[GROUP_TEST]));
	finding->is_failed_test = true;
	finding->flags = PATTERN_VAGUE;
	finding->strength = pattern->kind != KIND_NONE;
	finding_add_line(finding, &state->findings->context, line->text, false);
	findings_add(state->findings, finding);
	state->run_failed = true;
	if (match->groups[GROUP_MESSAGE].len && asides_want(&state->findings->asides, ASIDE_QUOTED))
		asides_add(&state->findings->asides, ASIDE_QUOTED, line->position,
			   match->groups[GROUP_MESSAGE]);
}

/* A test may start a runner of its own. */
static void start_run(struct log_state *state, const struct log_line *line)
{
	if (state->in_run)
		return;
	state->in_run = true;
	state->run_position = line->position;
}

/* A run that passes vouches for its own errors, and for stray words since the last failed step. */
static void pass_run(struct log_state *state, const struct stream *stream,
		     const struct log_line *line)
{
	uint64_t since = MAX(state->run_position, state->step_position);

	if (!state->run_failed) {
		findings_forgive(state->findings, stream->name, since, ROLE_ERROR);
		findings_forgive(state->findings, stream->name, state->step_position, ROLE_HINT);
		asides_forgive(&state->findings->asides, since);
		state->findings->asides.success_at = line->position;
	}
	state->in_run = false;
}

void tests_read_marker(struct log_state *state, struct stream *stream, const struct log_line *line,
		       const struct pattern *pattern, const struct match *match)
{
	if (pattern->role == ROLE_RUN_START) {
		start_run(state, line);
		return;
	}
	state->guess_sequel.lines_left = 0;
	if (pattern->role == ROLE_RUN_PASSED && pattern->flags & PATTERN_VAGUE) {
		state->findings->asides.success_at = line->position;
		return;
	}
	stream_close(state, stream);
	stream->in_account = false;
	if (state->latest && state->latest->name &&
	    span_equals(match->groups[GROUP_STREAM], state->latest->name))
		stream_close(state, state->latest);
	if (pattern->role == ROLE_TEST_START) {
		start_test(state, stream, line, pattern, match);
		return;
	}
	if (pattern->role == ROLE_TEST_PASSED) {
		pass_test(state, stream, match);
	} else if (pattern->role == ROLE_TEST_FAILED) {
		fail_test(state, stream, line, pattern, match);
	} else {
		pass_run(state, stream, line);
		state->run_position = line->position;
	}
	stream->in_test = false;
	string_replace(&stream->test, NULL);
}
