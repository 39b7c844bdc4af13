/* CUPTI's double: one subscriber to the calls that the driver's double traces. */
#include "driver.h"

#include <stddef.h>

enum {
	MULTIPLE_SUBSCRIBERS = 39
};

static tracer *subscriber;

int cuptiSubscribe(void **handle, tracer *callback, void *user)
{
	if (subscriber)
		return MULTIPLE_SUBSCRIBERS;
	subscriber = callback;
	*handle = &subscriber;
	return 0;
}

int cuptiEnableDomain(uint32_t enable, void *handle, int domain)
{
	fake_set_tracer(enable ? subscriber : NULL);
	return 0;
}
