#include "base/embedded.h"

struct span embedded_bytes(const struct embedded_file *file)
{
	return (struct span){file->data, (size_t)(file->end - file->data)};
}

struct span embedded_find(const char *path)
{
	for (const struct embedded_file *file = embedded_files; file->path; file++)
		if (strcmp(file->path, path) == 0)
			return embedded_bytes(file);
	return (struct span){0};
}
