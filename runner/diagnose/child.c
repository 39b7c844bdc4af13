#include "diagnose/child.h"

#include "diagnose/frames.h"
#include "model/wording.h"

#include <ctype.h>

enum {
	STATUS_REACH = 5 /* words from "exited" to the number */
};

static bool source_holds(const struct finding *finding, const char *const *words)
{
	const struct frame *user = frames_first_of_user(&finding->cause, FRAME_PYTHON);

	for (; *words; words++)
		if (strcasestr(buf_string(&finding->check), *words) ||
		    (user && user->source && strcasestr(user->source, *words)))
			return true;
	return false;
}

/* The agent's note covers a status that reached the failing line in a variable. */
static bool checks_a_status(const struct finding *finding)
{
	static const char *const words[] = {"returncode",      "exitcode",    "exit_code",
					    "exitstatus",      "exit_status", "system(",
					    "subprocess.call", "pclose(",     NULL};

	return source_holds(finding, words) ||
	       strstr(buf_string(&finding->said), "where the exit status of a child decided");
}

static bool speaks_of_ending(const struct token *token, const struct token *end)
{
	if (word_is(token->text, "return") && token + 1 < end)
		return word_is(token[1].text, "code codes");
	return word_is(token->text, "non-zero nonzero return_code*") ||
	       word_has(token->text,
			"exit exited exits exitcode* exitstatus returncode* retcode rc "
			"terminated died killed crashed signal");
}

static bool is_signal_name(const struct token *token)
{
	return span_starts(token->text, "SIG") && token->text.len > 4 &&
	       isupper((unsigned char)token->text.data[3]);
}

/* Where "exited with code 1" or the like ends in the line, or NULL. */
static const char *end_of_status(struct span line)
{
	struct wording wording = {0};
	const char *found = NULL;
	int reach = 0;
	bool of_process = false;

	tokens_cut(&wording, line, 0);
	VEC_EACH (token, &wording) {
		bool is_status = (token->is_whole && token->value < 256) || is_signal_name(token);

		if (is_status && (reach > 0 || (of_process && word_is(token[-1].text, "code status "
										      "returned"))))
			found = token->text.data + token->text.len;
		of_process |=
			word_has(token->text, "process* subprocess child worker* rank* command "
					      "script launcher job");
		reach = speaks_of_ending(token, wording.items + wording.len) ? STATUS_REACH
									     : reach - 1;
	}
	VEC_RELEASE(&wording);
	return found;
}

/* Labels of output that is empty, and pointers to logs, say nothing. */
static bool gives_a_reason(struct span text, const struct log_context *context)
{
	struct wording wording = {0};
	bool found = false;

	tokens_cut(&wording, text, WORDING_UNEXPLAINED);
	VEC_EACH (token, &wording)
		found |=
			!token->is_number &&
			!word_is(token->text, "assert not false none b stdout stderr logs above") &&
			!regex_match_any(&context->stacks->all.bare_reports, token->text);
	VEC_RELEASE(&wording);
	return found;
}

/* Whatever the parent's own words, the child's come after a colon or on further lines. */
static struct span quotation_after(struct span message, const char *from)
{
	struct span rest = span_from(message, (size_t)(from - message.data));
	const char *colon = span_find(rest, ": "), *newline = span_find(rest, "\n");
	const char *start = colon && (!newline || colon < newline) ? colon : newline;

	return span_from(rest, start ? (size_t)(start - rest.data) : rest.len);
}

bool finding_is_bare_status(const struct finding *finding, const struct log_context *context)
{
	static const char *const outputs[] = {"stderr", "stdout", "output", NULL};
	struct span message = finding_message_after_type(finding), rest = message, headline;
	const char *status;

	if (string_equals(finding->cause.type, "subprocess.CalledProcessError"))
		return true;
	if ((finding->cause.kind != KIND_EXCEPTION && !finding_is_check(finding)) ||
	    !span_split(&rest, '\n', &headline))
		return false;
	if ((status = end_of_status(headline)))
		return !gives_a_reason(quotation_after(message, status), context);
	if (!checks_a_status(finding))
		return false;
	if (!finding->in_python || span_starts(headline, "assert "))
		return !span_find(headline, "'") && finding_is_check(finding);
	/* As in: assert child.returncode == 0, child.stderr */
	if (source_holds(finding, outputs) && !span_find(headline, ":"))
		return !gives_a_reason(message, context);
	return !gives_a_reason(quotation_after(message, message.data), context);
}
