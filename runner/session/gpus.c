#include "session/gpus.h"

#include "base/clock.h"
#include "session/record.h"

/* A failure whose GPUs are being checked. */
struct held_attempt {
	struct job job;
	struct attempt attempt;
	struct intvec gpus; /* empty when they were not yet known */
	double check_at;    /* 0 once the check has been asked for, or needs none */
};

/* A check makes a context, which would delay that of the worker that takes over. */
#define CHECK_DELAY_SECONDS 0.8

static const struct devices *devices_of(const struct session *session)
{
	return monitor_devices(session->monitor);
}

/* A worker that started before discovery answered sees every GPU. */
static bool includes(const struct intvec *gpus, size_t gpu)
{
	VEC_EACH (each, gpus)
		if ((size_t)*each == gpu)
			return true;
	return gpus->len == 0;
}

static struct gpu_load load_of(const struct session *session, size_t gpu,
			       const struct worker *except)
{
	const struct gpu *device = &devices_of(session)->gpus.items[gpu];
	struct gpu_load load = {.total_mib = device->total_mib, .bad = device->health == GPU_BAD};

	VEC_EACH (each, &session->workers) {
		const struct worker *worker = *each;
		size_t first = worker->gpus.len ? (size_t)worker->gpus.items[0] : 0;

		if (worker == except || !includes(&worker->gpus, gpu))
			continue;
		load.workers++;
		load.exclusive |= worker->needs.whole_gpu;
		if (worker->needs.gpus || gpu == first)
			load.reserved_mib += worker->reserved_mib;
	}
	return load;
}

enum placement gpus_place(struct session *session, struct needs needs, int memory_mib,
			  struct intvec *gpus)
{
	struct gpu_load *loads;
	enum placement placement;
	size_t count;

	if (needs.gpus || needs.whole_gpu)
		gpus_await(session);
	count = devices_of(session)->gpus.len;
	loads = xcalloc(count, sizeof(*loads));
	for (size_t gpu = 0; gpu < count; gpu++)
		loads[gpu] = load_of(session, gpu, NULL);
	placement = place_process(loads, count, needs, memory_mib, gpus);
	free(loads);
	/* With no device that we can see, having it to oneself resources running alone. */
	VEC_EACH (worker, &session->workers)
		if (count == 0 && (needs.whole_gpu || (*worker)->needs.whole_gpu))
			placement = PLACEMENT_LATER;
	return placement;
}

bool gpus_have_room(const struct worker *worker, int memory_mib)
{
	for (size_t gpu = 0; gpu < devices_of(worker->session)->gpus.len; gpu++) {
		struct gpu_load load;

		if (memory_mib <= worker->reserved_mib || !includes(&worker->gpus, gpu))
			continue;
		load = load_of(worker->session, gpu, worker);
		if (!gpu_has_room(&load, memory_mib))
			return false;
		if (!worker->needs.gpus)
			break;
	}
	return true;
}

struct capacity gpus_capacity(const struct session *session)
{
	struct capacity capacity = {.cpus = session->cpus, .workers = (int)session->workers.len};
	bool spread = session->current && session->current->config->gpus;

	VEC_EACH (gpu, &devices_of(session)->gpus) {
		if (gpu->health == GPU_BAD || (capacity.gpus && !spread))
			continue;
		capacity.gpus++;
		capacity.gpu_free_mib += gpu->total_mib ? gpu->free_mib : INT32_MAX / 1024;
	}
	return capacity;
}

static bool may_be_hardware(const struct cause *cause)
{
	return cause->sticky || cause->kind == KIND_GPU_ERROR ||
	       cause->kind == KIND_DEVICE_UNHEALTHY || cause->kind == KIND_LIBRARY_ERROR ||
	       cause->kind == KIND_COLLECTIVE || cause->kind == KIND_TIMEOUT ||
	       cause->kind == KIND_ILLEGAL_ACCESS || cause->kind == KIND_ILLEGAL_INSTRUCTION;
}

static bool any_has_health(const struct session *session, const struct intvec *gpus,
			   enum gpu_health health)
{
	for (size_t gpu = 0; gpu < devices_of(session)->gpus.len; gpu++)
		if (includes(gpus, gpu) && devices_of(session)->gpus.items[gpu].health == health)
			return true;
	return false;
}

static void commit_or_move(struct session *session, struct held_attempt *held)
{
	if (any_has_health(session, &held->gpus, GPU_BAD))
		record_displaced(job_copy(&held->job), held->attempt,
				 "its GPU failed a health check");
	else
		record_commit(&held->job, held->attempt);
	VEC_RELEASE(&held->job.request.conditions.after);
	VEC_RELEASE(&held->gpus);
	free(held);
}

static void check_when_due(struct session *session, struct held_attempt *held)
{
	bool replacing =
		session->current && session->current->queue.pending + session->current->queue.taken;

	if (held->check_at == 0 || !devices_of(session)->known ||
	    (replacing && clock_now() < held->check_at))
		return;
	held->check_at = 0;
	for (size_t gpu = 0; gpu < devices_of(session)->gpus.len; gpu++)
		if (includes(&held->gpus, gpu))
			monitor_check(session->monitor, gpu);
}

static bool must_wait(struct session *session, struct held_attempt *held)
{
	check_when_due(session, held);
	if (session->stopping || (devices_of(session)->known && !devices_of(session)->gpus.len))
		return false;
	return !devices_of(session)->known || held->check_at > 0 ||
	       any_has_health(session, &held->gpus, GPU_CHECKING);
}

void gpus_screen_attempt(struct worker *worker, struct attempt attempt)
{
	struct session *session = worker->session;
	struct held_attempt *held;

	if (attempt.ending == ENDING_SKIPPED && worker->launch.gpus.len && !worker->needs.gpus)
		run_add_note(session->run, NOTE_DISTRUST,
			     "tests were skipped while a bad GPU was hidden from them");
	if (!attempt.cause) {
		record_commit(&worker->job, attempt);
		return;
	}
	held = xcalloc(1, sizeof(*held));
	*held = (struct held_attempt){job_copy(&worker->job), attempt, {0}};
	VEC_EACH (gpu, &worker->gpus)
		VEC_PUSH(&held->gpus, *gpu);
	/* A rerun faults because we asked it to, and the check would double its cost. */
	if (may_be_hardware(attempt.cause) &&
	    (attempt.purpose == PURPOSE_FIRST || attempt.cause->kind == KIND_DEVICE_UNHEALTHY))
		held->check_at = clock_now() + CHECK_DELAY_SECONDS;
	if (must_wait(session, held))
		VEC_PUSH(&session->held, held);
	else
		commit_or_move(session, held);
}

void gpus_strand(struct session *session, struct intvec tests)
{
	const struct health_event *last = VEC_LAST(&session->run->health);

	VEC_PUSH(&session->run->health,
		 (struct health_event){xstrdup(last->gpu), xstrdup(last->problem),
				       session_clock(session), tests});
}

static void retire(struct session *session, size_t gpu)
{
	const struct gpu *device = &devices_of(session)->gpus.items[gpu];

	VEC_EACH (retired, &session->retired_gpus)
		if ((size_t)*retired == gpu)
			return;
	VEC_PUSH(&session->retired_gpus, (int)gpu);
	VEC_PUSH(&session->run->health,
		 (struct health_event){
			 .gpu = xstrdup(device->id),
			 .problem = xstrdup(device->problem ? device->problem : "unhealthy"),
			 .at = session_clock(session)});
	VEC_EACH (worker, &session->workers)
		if (worker_is_bulk(*worker) && includes(&(*worker)->gpus, gpu))
			worker_cancel(*worker);
}

static void note_platform(struct session *session)
{
	const struct devices *devices = devices_of(session);
	struct platform *platform = &session->run->facts.platform;

	if (session->platform_noted || !devices->known)
		return;
	session->platform_noted = true;
	if (platform->key && !string_equals(platform->key, devices->platform.key))
		run_add_note(session->run, NOTE_DISTRUST,
			     "the run began on %s and was resumed on %s", platform->key,
			     devices->platform.key);
	shape_release(&platform_shape, platform);
	shape_copy(&platform_shape, platform, &devices->platform);
	journal_update_facts(&session->journal);
	if (devices->problem)
		run_add_note(session->run, NOTE_WARNING, "%s", devices->problem);
}

void gpus_await(struct session *session)
{
	if (!devices_of(session)->known)
		monitor_wait(session->monitor, false);
	note_platform(session);
}

void gpus_tick(struct session *session)
{
	size_t kept = 0;

	monitor_update(session->monitor);
	note_platform(session);
	for (size_t gpu = 0; gpu < devices_of(session)->gpus.len; gpu++)
		if (devices_of(session)->gpus.items[gpu].health == GPU_BAD)
			retire(session, gpu);
	VEC_EACH (held, &session->held) {
		if (must_wait(session, *held))
			session->held.items[kept++] = *held;
		else
			commit_or_move(session, *held);
	}
	session->held.len = kept;
}
