#include "device/health.h"

#include "base/embedded.h"
#include "base/shape.h"
#include "device/libraries.h"

static const char kernel_source[] = ".version 6.0\n"
				    ".target sm_50\n"
				    ".address_size 64\n"
				    ".visible .entry store(.param .u64 to, .param .u32 value) {\n"
				    "  .reg .b64 %address;\n"
				    "  .reg .b32 %word;\n"
				    "  ld.param.u64 %address, [to];\n"
				    "  ld.param.u32 %word, [value];\n"
				    "  st.u32 [%address], %word;\n"
				    "  ret;\n"
				    "}\n";

char *xid_problem(uint64_t xid)
{
	struct span text = embedded_find("configs/devices/xids.json");
	json_t *table = json_loadb(text.data, text.len, 0, NULL), *row, *number;
	char *problem = NULL;
	size_t i, j;

	json_array_foreach (json_object_get(table, "retire"), i, row)
		json_array_foreach (json_object_get(row, "xids"), j, number)
			if (!problem && (uint64_t)json_integer_value(number) == xid)
				problem = xasprintf("Xid %d: %s", (int)xid,
						    json_text_at(row, "meaning"));
	json_decref(table);
	return problem;
}

/* Errors that keep our kernel from running, and say nothing against the GPU. */
static bool is_inconclusive(int error)
{
	switch (error) {
	case ENTRY_POINT_MISSING:
	case 2:           /* out of memory */
	case 34:          /* a stub library */
	case 46:          /* in exclusive use */
	case 209:         /* no binary for this GPU */
	case 218:         /* PTX refused */
	case 221 ... 223: /* no PTX compiler */
	case 805 ... 809: /* MPS has no room for us */
		return true;
	default:
		return false;
	}
}

static int store_and_fetch(const struct cuda *cuda, uint32_t value, uint32_t *fetched)
{
	void *context, *module, *function;
	uint64_t address;
	void *arguments[] = {&address, &value};
	int device, error;

	if ((error = cuda->init(0)) || (error = cuda->device(&device, 0)) ||
	    (error = cuda->retain(&context, device)) || (error = cuda->push(context)) ||
	    (error = cuda->load(&module, kernel_source)) ||
	    (error = cuda->function(&function, module, "store")) ||
	    (error = cuda->allocate(&address, sizeof(value))) ||
	    (error = cuda->launch(function, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL)))
		return error;
	return cuda->copy_out(fetched, address, sizeof(*fetched));
}

char *kernel_problem(const char *id, const struct strvec *env)
{
	const uint32_t value = 0x600dc0de;
	uint32_t fetched = 0;
	struct cuda cuda;
	int error;

	setenv("CUDA_VISIBLE_DEVICES", id, 1);
	if (!cuda_load(&cuda, env))
		return NULL;
	error = store_and_fetch(&cuda, value, &fetched);
	if (error)
		return is_inconclusive(error)
			       ? NULL
			       : xasprintf("a test kernel failed with CUDA error %d", error);
	return fetched == value ? NULL : xstrdup("a test kernel gave a wrong result");
}
