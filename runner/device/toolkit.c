#include "device/toolkit.h"

#include "base/files.h"

enum {
	LARGEST_HEADER = 16 << 20
};

static void add_root_above(struct strvec *roots, const char *program, const struct strvec *env)
{
	char *found = program_find(program, env_get(env, "PATH"), NULL);
	char *folder = found ? path_parent(found) : NULL;

	/* Both count: a virtual environment's python is a link, and so is /usr/bin/nvcc. */
	if (found) {
		char *target = path_absolute(found);

		strvec_push_owned(roots, path_parent(folder));
		string_replace(&folder, path_parent(target));
		strvec_push_owned(roots, path_parent(folder));
		free(target);
	}
	free(folder);
	free(found);
}

static void add_root_named(struct strvec *roots, const char *variable, const struct strvec *env)
{
	const char *value = env_get(env, variable);

	if (value && *value)
		strvec_push(roots, value);
}

void toolkit_roots(const struct strvec *env, struct strvec *roots)
{
	add_root_named(roots, "CUDA_HOME", env);
	add_root_named(roots, "CUDA_PATH", env);
	add_root_above(roots, "nvcc", env);
	add_root_named(roots, "CONDA_PREFIX", env);
	strvec_push_each(roots, "/usr/local/cuda", "/opt/cuda");
}

void python_roots(const struct strvec *env, struct strvec *roots)
{
	add_root_named(roots, "VIRTUAL_ENV", env);
	add_root_above(roots, "python3", env);
	if (env_get(env, "HOME"))
		strvec_pushf(roots, "%s/.local", env_get(env, "HOME"));
}

char *cuda_version_text(int version)
{
	return xasprintf("%d.%d", version / 1000, version % 1000 / 10);
}

char *toolkit_version(const struct strvec *env)
{
	static const char definition[] = "#define CUDA_VERSION ";
	struct strvec roots = {0};
	char *version = NULL;

	toolkit_roots(env, &roots);
	for (size_t i = 0; i < roots.len && !version; i++) {
		char *path = path_join(roots.items[i], "include/cuda.h");
		struct buf header = {0};
		const char *at;

		file_read(path, LARGEST_HEADER, &header, NULL);
		if ((at = strstr(buf_string(&header), definition)))
			version = cuda_version_text((int)strtol(at + strlen(definition), NULL, 10));
		buf_release(&header);
		free(path);
	}
	strvec_release(&roots);
	/* NVIDIA's runtime images have no headers, but set this. */
	return version ? version : xstrdup(env_get(env, "CUDA_VERSION"));
}
