#include "worker/hung_script.h"

#include "base/files.h"
#include "base/proctree.h"
#include "frameworks/ctest/ctest.h"

static bool has_more(pid_t pid)
{
	char *folder = xasprintf("/proc/%d/cwd", pid);
	struct strvec words = {0};
	struct buf script = {0};
	bool more;

	process_words(pid, &words);
	more = words.len &&
	       (word_is_among(span_of(path_name(words.items[0])), " make gmake ninja xargs ") ||
		!ctest_helper_only_wraps(words.items, folder, &script));
	buf_release(&script);
	strvec_release(&words);
	free(folder);
	return more;
}

bool hung_script_has_more(pid_t pid)
{
	struct intvec pids = {0};
	bool more = has_more(pid);

	proctree_descendants(pid, &pids);
	VEC_EACH (each, &pids)
		more = more || has_more(*each);
	VEC_RELEASE(&pids);
	return more;
}
