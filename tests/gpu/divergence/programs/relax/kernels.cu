// The virtual-memory API, and a captured graph whose kernels are never launched outside it.
#include <cuda.h>

#include "check.cuh"
#include "kernels.h"

__global__ void raise_load(float *load, int count)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < count)
		load[i] += 0.015625f;
}

__global__ void jacobi_sweep(const float *x, const float *load, float *guess, int count)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < count)
		guess[i] = 0.25f * (x[(i + count - 1) % count] + x[(i + 1) % count] + load[i]);
}

__global__ void under_relax(float *x, const float *guess, int count)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < count)
		x[i] += 0.75f * (guess[i] - x[i]);
}

__global__ void tally(float *sum, const float *x, int count)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < count)
		sum[i] += x[i];
}

// Maps two physical allocations side by side in one reserved range.
static CUdeviceptr map_halves(size_t *half)
{
	CUmemAllocationProp kind = {};
	CUmemAccessDesc access = {};
	CUdeviceptr base;

	kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
	kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
	kind.location.id = 0;
	access.location = kind.location;
	access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
	CHECK(cuMemGetAllocationGranularity(half, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
	CHECK(cuMemAddressReserve(&base, 2 * *half, 0, 0, 0));
	for (int i = 0; i < 2; i++) {
		CUmemGenericAllocationHandle handle;
		CHECK(cuMemCreate(&handle, *half, &kind, 0));
		CHECK(cuMemMap(base + i * *half, *half, 0, handle, 0));
		CHECK(cuMemRelease(handle));
	}
	CHECK(cuMemSetAccess(base, 2 * *half, &access, 1));
	return base;
}

void relaxed_sum(const float *start_load, int count, int rounds, float *result)
{
	size_t bytes = count * sizeof(float), half;
	cudaStream_t stream;
	cudaGraph_t graph;
	cudaGraphExec_t sweeps;

	CHECK(cudaSetDevice(0));
	CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	CUdeviceptr base = map_halves(&half);
	float *x = (float *)base, *load = x + count;
	float *guess = (float *)(base + half), *sum = guess + count;
	CHECK(cudaMemsetAsync(x, 0, bytes, stream));
	CHECK(cudaMemsetAsync(sum, 0, bytes, stream));
	CHECK(cudaMemcpyAsync(load, start_load, bytes, cudaMemcpyHostToDevice, stream));
	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	for (int sweep = 0; sweep < 2; sweep++) {
		jacobi_sweep<<<blocks(count), 128, 0, stream>>>(x, load, guess, count);
		under_relax<<<blocks(count), 128, 0, stream>>>(x, guess, count);
	}
	CHECK(cudaStreamEndCapture(stream, &graph));
	CHECK(cudaGraphInstantiate(&sweeps, graph, 0));
	for (int round = 0; round < rounds; round++) {
		raise_load<<<blocks(count), 128, 0, stream>>>(load, count);
		CHECK(cudaGraphLaunch(sweeps, stream));
		tally<<<blocks(count), 128, 0, stream>>>(sum, x, count);
	}
	CHECK(cudaGetLastError());
	CHECK(cudaMemcpyAsync(result, sum, bytes, cudaMemcpyDeviceToHost, stream));
	CHECK(cudaStreamSynchronize(stream));
	CHECK(cudaGraphExecDestroy(sweeps));
	CHECK(cudaGraphDestroy(graph));
	CHECK(cuMemUnmap(base, half));
	CHECK(cuMemUnmap(base + half, half));
	CHECK(cuMemAddressFree(base, 2 * half));
}
