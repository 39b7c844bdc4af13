/* Standing in front of a function of libc. */
#pragma once

#include <dlfcn.h>

/* A hook has a C name of its own, since fortified headers define some of these inline. */
#define STAND_IN(type, name, ...)                                                                  \
	__attribute__((visibility("default"))) type hook_##name(__VA_ARGS__) __asm__(#name);       \
	type hook_##name(__VA_ARGS__)
#define HOOK(type, name, ...)                                                                      \
	static type (*next_##name)(__VA_ARGS__);                                                   \
	STAND_IN(type, name, __VA_ARGS__)
/* Another library's constructor may call a hook before ours has run. */
#define NEXT(name) ((__typeof__(next_##name))find_next((void **)&next_##name, #name))

static inline void *find_next(void **known, const char *name)
{
	if (!*known)
		*known = dlsym(RTLD_NEXT, name);
	return *known;
}
