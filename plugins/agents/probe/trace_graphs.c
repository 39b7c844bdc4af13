/* A graph's launch is one step, with the calls and the memory of all its nodes. */
#include "agents/probe/trace.h"

#include <stdlib.h>

enum {
	NODE_KERNEL,
	NODE_COPY,
	NODE_SET,
	NODE_GRAPH = 4,
	LARGEST_PARAMETERS = 32, /* in words */
};

/* The graph that an executable one was made from may be gone by its launch. */
struct node {
	void *executable, *handle;
	char *calls;
	uint64_t *buffers;
	size_t count;
	struct node *next;
};

static struct {
	int (*nodes)(void *graph, void **nodes, size_t *count);
	int (*type)(void *node, int *type);
	int (*parameters[NODE_GRAPH + 1])(void *node, void *parameters);
} driver;

static struct node *nodes, **nodes_end = &nodes;

bool graphs_start(void)
{
	return (driver.nodes = driver_function("cuGraphGetNodes")) &&
	       (driver.type = driver_function("cuGraphNodeGetType")) &&
	       (driver.parameters[NODE_KERNEL] =
			driver_function("cuGraphKernelNodeGetParams_v2")) &&
	       (driver.parameters[NODE_COPY] = driver_function("cuGraphMemcpyNodeGetParams")) &&
	       (driver.parameters[NODE_SET] = driver_function("cuGraphMemsetNodeGetParams")) &&
	       (driver.parameters[NODE_GRAPH] = driver_function("cuGraphChildGraphNodeGetGraph"));
}

static void describe_node(struct node *node, int type, const void *parameters, uint32_t context)
{
	static struct operands operands;
	size_t length;

	free(node->calls);
	free(node->buffers);
	node->calls = NULL;
	node->buffers = NULL;
	node->count = operands.count = 0;
	operands.context = context;
	if (!(operands.calls = open_memstream(&node->calls, &length)))
		return;
	if (type == NODE_KERNEL)
		kernel_describe(parameters, NULL, &operands);
	else if (type == NODE_COPY)
		transfer_describe_copy(parameters, &operands);
	else
		transfer_describe_set(parameters, &operands);
	fclose(operands.calls);
	node->buffers = calloc(operands.count + 1, sizeof(*node->buffers));
	for (; node->buffers && node->count < operands.count; node->count++)
		node->buffers[node->count] = operands.regions[node->count].start;
}

// NOLINTNEXTLINE(misc-no-recursion): a graph may hold graphs.
static void add_nodes(void *executable, void *graph, uint32_t context)
{
	size_t count = 0;
	void **handles =
		driver.nodes(graph, NULL, &count) ? NULL : calloc(count + 1, sizeof(void *));

	if (!handles || !count || driver.nodes(graph, handles, &count))
		count = 0;
	for (size_t at = 0; at < count; at++) {
		void *parameters[LARGEST_PARAMETERS] = {0};
		int type;

		if (driver.type(handles[at], &type) || type > NODE_GRAPH ||
		    !driver.parameters[type] ||
		    driver.parameters[type](handles[at], (void *)parameters))
			continue;
		if (type == NODE_GRAPH) {
			add_nodes(executable, parameters[0], context);
		} else if ((*nodes_end = calloc(1, sizeof(struct node)))) {
			**nodes_end = (struct node){executable, handles[at]};
			describe_node(*nodes_end, type, (void *)parameters, context);
			nodes_end = &(*nodes_end)->next;
		}
	}
	free((void *)handles);
}

static void forget(const void *executable)
{
	for (nodes_end = &nodes; *nodes_end;) {
		struct node *node = *nodes_end;

		if (node->executable != executable) {
			nodes_end = &node->next;
			continue;
		}
		*nodes_end = node->next;
		free(node->calls);
		free(node->buffers);
		free(node);
	}
}

void graphs_observe(const struct driver_call *call)
{
	static const char *const setters[] = {"cuGraphExecKernelNodeSetParams_v2",
					      "cuGraphExecMemcpyNodeSetParams",
					      "cuGraphExecMemsetNodeSetParams"};
	void **arguments = call->parameters;
	bool made = call_is(call, "cuGraphInstantiate") ||
		    call_is(call, "cuGraphInstantiateWithFlags") ||
		    call_is(call, "cuGraphInstantiateWithParams");

	if (!call->leaving || *call->result)
		return;
	if (made || call_is(call, "cuGraphExecUpdate")) {
		void *executable = made ? *(void **)arguments[0] : arguments[0];

		forget(executable);
		add_nodes(executable, arguments[1], call->context_id);
	} else if (call_is(call, "cuGraphExecDestroy")) {
		forget(arguments[0]);
	}
	for (int type = NODE_KERNEL; type <= NODE_SET; type++)
		for (struct node *node = call_is(call, setters[type]) ? nodes : NULL; node;
		     node = node->next)
			if (node->executable == arguments[0] && node->handle == arguments[1])
				describe_node(node, type, arguments[2], call->context_id);
}

static int compare_places(const void *a, const void *b)
{
	const struct region *left = a, *right = b;

	if (left->allocation.serial != right->allocation.serial)
		return left->allocation.serial < right->allocation.serial ? -1 : 1;
	return left->start < right->start ? -1 : left->start > right->start;
}

bool graph_describe_call(const struct driver_call *call, struct operands *out)
{
	if (!call_is(call, "cuGraphLaunch"))
		return false;
	out->kind = "graph";
	for (const struct node *node = nodes; node; node = node->next) {
		if (node->executable != *(void **)call->parameters || !node->calls)
			continue;
		fputs(node->calls, out->calls);
		for (size_t at = 0; at < node->count; at++) {
			struct region region = {node->buffers[at]};

			if (allocation_find(region.start, out->context, &region.allocation))
				operands_add(out, region);
		}
	}
	/* An order that outlasts the adding or dropping of a node. */
	qsort(out->regions, out->count, sizeof(*out->regions), compare_places);
	for (unsigned at = 0; at < out->count; at++)
		out->regions[at].slot = at;
	return true;
}
