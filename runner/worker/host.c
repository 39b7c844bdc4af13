#include "worker/host.h"

#include "base/clock.h"
#include "base/watch/record.h"
#include "model/folder.h"

int host_init(struct host *host, const struct host_options *options, struct error *err)
{
	*host = (struct host){*options, .file_time = file_clock_now()};
	host->tests_began = host->file_time;
	return monitor_start(&host->monitor, options->suite_env, err)
		       ? -1
		       : scratch_create(&host->scratch, options->pulse, err);
}

void host_end_daemons(struct host *host, const struct suite_spec *suite)
{
	size_t kept = 0;

	VEC_EACH (daemons, &host->lingering) {
		if (suite && daemons->suite != suite)
			host->lingering.items[kept++] = *daemons;
		else
			process_free(daemons->process);
	}
	host->lingering.len = kept;
}

void host_release(struct host *host)
{
	host_end_daemons(host, NULL);
	VEC_RELEASE(&host->lingering);
	VEC_EACH (each, &host->doubtful)
		free(each->path);
	VEC_RELEASE(&host->doubtful);
	VEC_EACH (log, &host->logs) {
		log_close(*log);
		free(*log);
	}
	VEC_RELEASE(&host->logs);
	VEC_EACH (news, &host->news)
		news_release(news);
	VEC_RELEASE(&host->news);
	VEC_EACH (interruption, &host->interruptions)
		free(interruption->text);
	VEC_RELEASE(&host->interruptions);
	if (host->monitor)
		monitor_free(host->monitor);
	shape_release(&diff_shape, &host->diff);
	free(host->patched_slot);
	scratch_release(&host->scratch);
	toolbox_release(&host->tools);
	loop_release(&host->loop);
}

double host_clock(const struct host *host)
{
	return clock_now() - host->options.began;
}

double host_grace(const struct host *host)
{
	return host->stop_by > 0 ? MIN(host->options.grace, host->kill_by - clock_now())
				 : host->options.grace;
}

const struct toolbox *host_tools(struct host *host)
{
	if (!host->tools_found)
		toolbox_find(&host->tools, host->options.suite_env);
	host->tools_found = true;
	return &host->tools;
}

struct log_file *host_log(struct host *host, int slot)
{
	const char *folder = host->options.folder;
	struct error err;

	while (folder && host->logs.len <= (size_t)slot) {
		struct log_file *log = xcalloc(1, sizeof(*log));

		if (log_open(log, folder, folder_next_log(folder), &err)) {
			free(log);
			host_post_breakdown(host, &err);
			return NULL;
		}
		VEC_PUSH(&host->logs, log);
	}
	return folder ? host->logs.items[slot] : NULL;
}

int host_new_process(struct host *host, struct process **out, bool launched,
		     struct channel_listener listener, struct error *err)
{
	char *dir = scratch_new_path(&host->scratch);
	int rc = process_new(out, &host->loop, dir, launched, listener, err);

	free(dir);
	return rc;
}

void host_post(struct host *host, struct news news)
{
	if (news.at == 0)
		news.at = host_clock(host);
	VEC_PUSH(&host->news, news);
}

void host_post_note(struct host *host, enum note_level level, char *text)
{
	host_post(host, (struct news){NEWS_NOTE, .level = level, .text = text});
}

void host_post_breakdown(struct host *host, const struct error *err)
{
	host_post(host, (struct news){NEWS_BREAKDOWN, .problem = xstrdup(err->message),
				      .error_kind = err->kind});
}

void host_post_done(struct host *host, int order, int tree, const struct error *err)
{
	host_post(host, (struct news){NEWS_ORDER_DONE, order, .tree = tree,
				      .problem = err ? xstrdup(err->message) : NULL,
				      .error_kind = err ? err->kind : 0});
}

char *host_trace_path(const struct host *host, int process)
{
	return xasprintf("%s/trace-%d", host->scratch.path, process);
}
