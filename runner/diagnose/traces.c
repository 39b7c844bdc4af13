#include "diagnose/traces.h"

#include "base/files.h"
#include "diagnose/checkout.h"
#include "diagnose/frames.h"
#include "diagnose/inspect_symbols.h"
#include "diagnose/trace_read.h"
#include "verdict/trace_comparison.h"

#include <inttypes.h>

enum {
	LARGEST_STACK = 1 << 20
};

static char *name_of(const struct kernel *kernel)
{
	struct buf bare = {0};
	char *whole;

	if (!kernel)
		return NULL;
	whole = symbol_demangle(kernel->name);
	function_bare_name(&bare, whole);
	free(whole);
	return buf_detach(&bare);
}

/* Takes over the cause, and gives the place of its innermost frame that is the project's. */
static void take_own_place(struct cause *cause, const struct traced_runs *runs, const char *root,
			   char **file, int *line)
{
	stacks_index_paths(runs->stacks);
	frames_settle(cause, &(struct log_context){runs->stacks, root, root});
	checkout_place(cause, runs->stacks, &(struct failure){.root = root, .cwd = root});
	VEC_EACH (frame, &cause->frames)
		if (!*file && frame->own_file && frame->line > 0 &&
		    (!frame->framework || frame->language != FRAME_NATIVE)) {
			*file = xstrdup(frame->own_file);
			*line = frame->line;
		}
	shape_release(&cause_shape, cause);
}

/* Whether a line of the reference's copy of the file has the same number in the change's. */
static bool keeps_its_number(const struct traced_runs *runs, const char *file, int line)
{
	if (!runs->guilty)
		return false;
	VEC_EACH (hunk, runs->guilty)
		if (string_equals(hunk->file, file) && hunk->first_line <= line)
			return false;
	return true;
}

static void place_kernel(const struct traced_runs *runs, const struct trace_finding *finding,
			 struct divergence *divergence)
{
	struct cause cause = {0};
	bool dropped = divergence->kind == DIVERGENCE_DROPPED;

	VEC_PUSH(&cause.frames, (struct frame){FRAME_DEVICE, .file = xstrdup(finding->kernel->file),
					       .line = finding->kernel->line});
	take_own_place(&cause, runs, dropped ? runs->reference_root : runs->root, &divergence->file,
		       &divergence->line);
	if (dropped && !keeps_its_number(runs, divergence->file, divergence->line))
		divergence->line = 0;
}

/* Python's frames come first in the record, and are outside the native ones. */
static void place_caller(const struct traced_runs *runs, const struct trace_finding *finding,
			 char **file, int *own_line)
{
	const struct step *step = finding->dropped ? finding->dropped : finding->step;
	char *path = xasprintf("%s/stack.%d.%" PRIx64,
			       finding->dropped ? runs->passing[0] : runs->failing, step->process,
			       step->stack);
	struct cause cause = {0};
	struct buf record = {0};
	struct span rest, line, number;

	file_read(path, LARGEST_STACK, &record, NULL);
	symbols_read_stack(runs->tools, runs->memos, buf_span(&record), &cause);
	for (rest = buf_span(&record); span_split(&rest, '\n', &line);)
		if (span_take(&line, "python ") && span_split(&line, ' ', &number))
			VEC_PUSH(&cause.frames,
				 (struct frame){FRAME_PYTHON, .file = span_dup(line),
						.line = (int)strtol(number.data, NULL, 16)});
	take_own_place(&cause, runs, finding->dropped ? runs->reference_root : runs->root, file,
		       own_line);
	buf_release(&record);
	free(path);
}

/* A line of the reference has its number up to the file's first guilty hunk, and no further. */
static bool is_called_by_guilty_line(const struct traced_runs *runs,
				     const struct trace_finding *finding)
{
	bool guilty = false;
	char *file = NULL;
	int line = 0;

	if (!runs->guilty || !(finding->step || finding->dropped))
		return false;
	place_caller(runs, finding, &file, &line);
	VEC_EACH (hunk, runs->guilty)
		guilty |= string_equals(hunk->file, file) && hunk->first_line <= line &&
			  line <= hunk->last_line &&
			  (!finding->dropped || keeps_its_number(runs, file, hunk->first_line - 1));
	free(file);
	return guilty;
}

void traces_find_divergence(const struct traced_runs *runs, struct trace_result *result)
{
	struct trace failing = {0}, passing[2] = {0};
	struct trace_finding finding;

	trace_read(runs->failing, runs->guilty, &failing);
	trace_read(runs->passing[0], NULL, &passing[0]);
	trace_read(runs->passing[1], NULL, &passing[1]);
	finding = traces_compare(&failing, passing,
				 runs->reference == REFERENCE_PASSING_RUN ? SIDES_ALIKE
				 : runs->guilty                           ? SIDES_DIFFER_GUILTY
									  : SIDES_DIFFER);
	*result = finding.result;
	result->divergence.reference = runs->reference;
	result->divergence.kernel = name_of(finding.kernel);
	result->divergence.replaced = name_of(finding.replaced);
	if (finding.kernel && finding.kernel->file)
		place_kernel(runs, &finding, &result->divergence);
	if (finding.step && result->divergence.kind != DIVERGENCE_DROPPED)
		place_caller(runs, &finding, &result->divergence.host_file,
			     &result->divergence.host_line);
	result->divergence.confirmed |=
		finding.awaits_line && is_called_by_guilty_line(runs, &finding);
	trace_release(&failing);
	trace_release(&passing[0]);
	trace_release(&passing[1]);
}
