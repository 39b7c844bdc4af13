#include "schedule/health.h"

#include "schedule/counting.h"
#include "schedule/slots.h"

#include <math.h>

/* A failure whose GPUs are being checked. */
struct held_attempt {
	struct job job;
	struct attempt attempt;
	struct intvec gpus; /* empty when they were not yet known */
	double check_at;    /* INFINITY once the check has been ordered, or if it needs none */
};

/* A check makes a context, which would delay that of the worker that takes over. */
#define CHECK_DELAY_SECONDS 0.8

static bool may_be_hardware(const struct cause *cause)
{
	return cause->sticky || cause->kind == KIND_GPU_ERROR ||
	       cause->kind == KIND_DEVICE_UNHEALTHY || cause->kind == KIND_LIBRARY_ERROR ||
	       cause->kind == KIND_COLLECTIVE || cause->kind == KIND_TIMEOUT ||
	       cause->kind == KIND_ILLEGAL_ACCESS || cause->kind == KIND_ILLEGAL_INSTRUCTION;
}

static bool any_has_health(const struct plan *plan, const struct intvec *gpus,
			   enum gpu_health health)
{
	for (size_t gpu = 0; gpu < plan->devices->gpus.len; gpu++)
		if (gpus_include(gpus, gpu) && plan->devices->gpus.items[gpu].health == health)
			return true;
	return false;
}

static bool must_wait(const struct plan *plan, const struct held_attempt *held)
{
	if (plan->stopping || (plan->devices->known && !plan->devices->gpus.len))
		return false;
	return !plan->devices->known || !isinf(held->check_at) ||
	       any_has_health(plan, &held->gpus, GPU_CHECKING);
}

static void held_free(struct held_attempt *held)
{
	job_release(&held->job);
	VEC_RELEASE(&held->gpus);
	free(held);
}

static void count_or_move(struct plan *plan, struct held_attempt *held)
{
	if (any_has_health(plan, &held->gpus, GPU_BAD))
		displace_attempt(plan, job_copy(&held->job), held->attempt,
				 "its GPU failed a health check");
	else
		count_attempt(plan, &held->job, held->attempt);
	held_free(held);
}

void health_screen(struct plan *plan, const struct task *task, struct attempt attempt)
{
	struct held_attempt *held;

	if (attempt_ending(&attempt) == ENDING_SKIPPED && task->hides_gpus && !task->needs.gpus)
		run_add_note(plan->run, NOTE_DISTRUST,
			     "tests were skipped while a bad GPU was hidden from them");
	if (!attempt.cause) {
		count_attempt(plan, &task->job, attempt);
		return;
	}
	held = xcalloc(1, sizeof(*held));
	*held = (struct held_attempt){job_copy(&task->job), attempt, intvec_copy(&task->gpus),
				      INFINITY};
	/* A rerun faults because we asked it to, and the check would double its cost. */
	if (may_be_hardware(attempt.cause) &&
	    (attempt.purpose == PURPOSE_FIRST || attempt.cause->kind == KIND_DEVICE_UNHEALTHY))
		held->check_at = plan->now + CHECK_DELAY_SECONDS;
	if (must_wait(plan, held))
		VEC_PUSH(&plan->held, held);
	else
		count_or_move(plan, held);
}

void health_strand(struct plan *plan, struct intvec tests)
{
	struct health_event event = *VEC_LAST(&plan->run->health);

	VEC_PUSH(&plan->run->health,
		 (struct health_event){xstrdup(event.gpu), xstrdup(event.problem), plan->now,
				       tests});
}

static void retire(struct plan *plan, size_t gpu)
{
	const struct gpu *device = &plan->devices->gpus.items[gpu];

	VEC_EACH (retired, &plan->retired_gpus)
		if ((size_t)*retired == gpu)
			return;
	VEC_PUSH(&plan->retired_gpus, (int)gpu);
	VEC_PUSH(&plan->run->health,
		 (struct health_event){xstrdup(device->id),
				       xstrdup(device->problem ? device->problem : "unhealthy"),
				       plan->now});
	VEC_EACH (task, &plan->tasks)
		if (job_is_bulk(&(*task)->job) && gpus_include(&(*task)->gpus, gpu))
			plan_cancel(plan, *task);
}

static bool is_due(const struct plan *plan, const struct held_attempt *held)
{
	const struct planned_suite *running = plan_running_suite(plan);
	bool replacing = running && running->queue.pending + running->queue.taken;

	return !isinf(held->check_at) && plan->devices->gpus.len &&
	       (!replacing || plan->now >= held->check_at);
}

/* False when none is due. */
static bool order_checks(struct plan *plan)
{
	struct order order = {ORDER_CHECK_GPUS};

	VEC_EACH (held, &plan->held) {
		if (!is_due(plan, *held))
			continue;
		(*held)->check_at = INFINITY;
		for (size_t gpu = 0; gpu < plan->devices->gpus.len; gpu++)
			if (gpus_include(&(*held)->gpus, gpu))
				VEC_PUSH(&order.gpus, (int)gpu);
	}
	if (order.gpus.len)
		VEC_PUSH(&plan->outbox, order);
	return order.gpus.len > 0;
}

void health_review(struct plan *plan)
{
	size_t kept = 0;

	for (size_t gpu = 0; gpu < plan->devices->gpus.len; gpu++)
		if (plan->devices->gpus.items[gpu].health == GPU_BAD)
			retire(plan, gpu);
	/* Until the order is carried out, the GPUs still look as healthy as before. */
	if (!plan->stopping && order_checks(plan))
		return;
	VEC_EACH (held, &plan->held) {
		if (must_wait(plan, *held))
			plan->held.items[kept++] = *held;
		else
			count_or_move(plan, *held);
	}
	plan->held.len = kept;
}

double health_next_check(const struct plan *plan)
{
	double next = INFINITY;

	if (plan->devices->known)
		VEC_EACH (held, &plan->held)
			next = fmin(next, (*held)->check_at);
	return next;
}

void health_release(struct plan *plan)
{
	VEC_EACH (held, &plan->held) {
		attempt_release(&(*held)->attempt);
		held_free(*held);
	}
	VEC_RELEASE(&plan->held);
	VEC_RELEASE(&plan->retired_gpus);
}
