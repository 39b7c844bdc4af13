#include "report/blame.h"

#include "report/links.h"
#include "report/wording.h"

static int worth(const struct blame *blame)
{
	return !blame ? 0 : blame->hunks.len ? 2 : blame->out_of_time;
}

struct blamed problem_blame(const struct digest *digest, const struct problem *problem)
{
	struct blamed best = {problem->shown,
			      run_blame(digest_run(digest, problem->shown), problem->shown.test)};

	VEC_EACH (member, &problem->members) {
		const struct blame *blame = run_blame(digest_run(digest, *member), member->test);

		if (worth(blame) > worth(best.blame))
			best = (struct blamed){*member, blame};
	}
	return worth(best.blame) ? best : (struct blamed){problem->shown};
}

char *hunk_text(const struct hunk *hunk)
{
	if (hunk->last_line > hunk->first_line && !hunk->removes_file)
		return xasprintf("%s:%d-%d", hunk->file, hunk->first_line, hunk->last_line);
	return place_text(hunk->file, hunk->removes_file ? 0 : hunk->first_line);
}

char *hunk_link(const struct report *report, const struct run *run, const struct hunk *hunk)
{
	char *url =
		hunk->removes_file ? NULL : source_link(report, run, hunk->file, hunk->first_line);

	if (url && hunk->first_line > 0 && hunk->last_line > hunk->first_line)
		string_replace(&url, xasprintf("%s-L%d", url, hunk->last_line));
	return url;
}
