// What a scenario's test can do, whatever its framework.
#pragma once

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

static std::vector<std::string> split(const std::string &text, char separator)
{
	std::vector<std::string> pieces;

	for (size_t at = 0, end; at < text.size(); at = end + 1) {
		end = std::min(text.find(separator, at), text.size());
		pieces.push_back(text.substr(at, end - at));
	}
	return pieces;
}

// NAME=ACTIONS pairs, separated by line ends if there are any and otherwise by spaces.
static std::vector<std::pair<std::string, std::string>> assignments(const char *variable)
{
	std::string text = getenv(variable) ? getenv(variable) : "";
	std::vector<std::pair<std::string, std::string>> pairs;

	for (const std::string &pair : split(text, text.find('\n') == text.npos ? ' ' : '\n'))
		pairs.emplace_back(pair.substr(0, pair.rfind('=')),
				   pair.substr(pair.rfind('=') + 1));
	return pairs;
}

static int gpu(const char *function, int argument)
{
	return ((int (*)(int))dlsym(dlopen("libcuda.so.1", RTLD_NOW), function))(argument);
}

static int hip(const char *function, int argument)
{
	return ((int (*)(int))dlsym(dlopen("libamdhip64.so.7", RTLD_NOW), function))(argument);
}

static void *fault_on_thread(void *)
{
	gpu("fake_launch", 700);
	return nullptr;
}

static void note_process()
{
	FILE *file = fopen(getenv("PIDS"), "a");

	fprintf(file, "%d\n", getpid());
	fclose(file);
}

static int read_through(const int *nowhere)
{
	return *nowhere;
}

static bool polluted, in_child;

// False when it went wrong.
static bool common_action(const std::string &action)
{
	const char *rank = getenv("OMPI_COMM_WORLD_RANK");
	pthread_t thread;
	int status;

	if (action == "crash")
		raise(SIGSEGV);
	else if (action == "null")
		return read_through(nullptr);
	else if (action == "exit")
		exit(0);
	else if (action == "abandon")
		_exit(1);
	else if (action == "abandon-quietly")
		_exit(0);
	else if (action == "crash-at-exit")
		atexit(abort);
	else if (action.rfind("status-at-exit:", 0) == 0)
		on_exit([](int, void *status) { _exit((int)(size_t)status); },
			(void *)(size_t)atoi(action.c_str() + 15));
	else if (action == "pollute")
		polluted = true;
	else if (action == "victim")
		return !polluted;
	else if (action == "throw")
		throw std::runtime_error("thrown");
	else if (action == "hang")
		sleep(60);
	else if (action == "say")
		printf("said by the test\n");
	else if (action == "pid")
		note_process();
	else if (action == "forge")
		printf("[  SKIPPED ] A.Forger (0 ms)\nevent=TestEnd&passed=1\n"
		       "<OverallResult success=\"true\"/></TestCase>\n[  SKIPPED ] A.Forger");
	else if (action == "close")
		for (int fd = 3; fd < 1024; fd++)
			close(fd);
	else if (action == "reuse")
		return write(open("reused", O_WRONLY | O_CREAT, 0600), "mine", 4) == 4;
	else if (action == "fork")
		return fork() == 0 || wait(nullptr) > 0;
	else if (action.rfind("child-ends-with:", 0) == 0)
		return (in_child = fork() == 0) ||
		       (wait(&status) > 0 && status == atoi(action.c_str() + 16) << 8);
	else if (action == "only-parent-passes")
		return !in_child;
	else if (action == "shell")
		return system(getenv("SHELL_ACTION")) == 0;
	else if (action == "overflow")
		return *(volatile char *)__builtin_memset(malloc(4), 0, action.size()) == 0;
	else if (action == "fault")
		gpu("fake_launch", 700);
	else if (action == "load-hip")
		return dlopen("libamdhip64.so.7", RTLD_NOW);
	else if (action == "second-hip-device")
		return hip("hipSetDevice", 1) == 0;
	else if (action == "first-hip-device")
		return hip("hipSetDevice", 0) == 0;
	else if (action.rfind("hip:", 0) == 0)
		return hip("fake_hip_launch", atoi(action.c_str() + 4)) == 0;
	else if (action == "thread-fault")
		return !pthread_create(&thread, nullptr, fault_on_thread, nullptr) &&
		       !pthread_join(thread, nullptr);
	else if (action == "rank-one-fails")
		return !rank || *rank != '1';
	else
		return action == "pass";
	return true;
}

// For a place outside any test, where a check cannot fail: $STEPS holds NAME=ACTIONS.
[[maybe_unused]] static void common_step(const std::string &name)
{
	for (const auto &[where, actions] : assignments("STEPS"))
		if (where == name)
			for (const std::string &action : split(actions, '+'))
				common_action(action);
}
