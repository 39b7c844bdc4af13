/* Who made a call. Python's frames are read through its own functions, if the process has them. */
#include "agents/probe/trace.h"

#include "agents/common/stack.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	REMEMBERED = 1 << 12
};

static struct {
	int (*is_running)(void);
	void *(*thread)(void);
	int (*lock)(void);
	void (*unlock)(int);
	void *(*frame)(void *thread);
	void *(*caller)(void *frame);
	void *(*code)(void *frame);
	int (*line)(void *frame);
	void *(*member)(void *object, const char *name);
	const char *(*text)(void *string);
	void (*drop)(void *object);
	void (*clear_error)(void);
	bool found;
} python;

static void find_python(void)
{
	python.found = (python.is_running = dlsym(RTLD_DEFAULT, "Py_IsInitialized")) &&
		       (python.thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState")) &&
		       (python.lock = dlsym(RTLD_DEFAULT, "PyGILState_Ensure")) &&
		       (python.unlock = dlsym(RTLD_DEFAULT, "PyGILState_Release")) &&
		       (python.frame = dlsym(RTLD_DEFAULT, "PyThreadState_GetFrame")) &&
		       (python.caller = dlsym(RTLD_DEFAULT, "PyFrame_GetBack")) &&
		       (python.code = dlsym(RTLD_DEFAULT, "PyFrame_GetCode")) &&
		       (python.line = dlsym(RTLD_DEFAULT, "PyFrame_GetLineNumber")) &&
		       (python.member = dlsym(RTLD_DEFAULT, "PyObject_GetAttrString")) &&
		       (python.text = dlsym(RTLD_DEFAULT, "PyUnicode_AsUTF8")) &&
		       (python.drop = dlsym(RTLD_DEFAULT, "Py_DecRef")) &&
		       (python.clear_error = dlsym(RTLD_DEFAULT, "PyErr_Clear"));
}

static void put_python_frames(FILE *out, void *thread)
{
	int state = python.lock();
	void *frame = python.frame(thread);

	for (int depth = 0; frame && depth < MOST_FRAMES; depth++) {
		void *code = python.code(frame), *caller = python.caller(frame);
		void *file = python.member(code, "co_filename");
		const char *name = file ? python.text(file) : NULL;

		if (name)
			fprintf(out, "python %x %s\n", python.line(frame), name);
		else
			python.clear_error();
		python.drop(file);
		python.drop(code);
		python.drop(frame);
		frame = caller;
	}
	python.drop(frame);
	python.unlock(state);
}

uint64_t caller_record(const char *dir)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static uint64_t recorded[REMEMBERED];
	struct stack stack;
	char *head, path[PATH_MAX];
	size_t length;
	uint64_t id = 1;
	FILE *out = open_memstream(&head, &length);

	if (!out)
		return 0;
	pthread_once(&once, find_python);
	if (python.found && python.is_running() && python.thread())
		put_python_frames(out, python.thread());
	fclose(out);
	stack.depth = backtrace(stack.returns, MOST_FRAMES);
	for (size_t at = 0; at < length; at++)
		id = mix_word(id, (unsigned char)head[at]);
	for (int at = 0; at < stack.depth; at++)
		id = mix_word(id, (uintptr_t)stack.returns[at]);
	pthread_mutex_lock(&lock);
	if (recorded[id % REMEMBERED] != id) {
		recorded[id % REMEMBERED] = id;
		snprintf(path, sizeof(path), "%s/stack.%d.%" PRIx64, dir, getpid(), id);
		stack_record(path, head, &stack);
	}
	pthread_mutex_unlock(&lock);
	free(head);
	return id;
}
