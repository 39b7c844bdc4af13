// One warp hands a tile to another. Without the barrier, half of the runs are wrong.
#include "check.cuh"
#include "kernels.h"

__global__ void raise_signal(float *signal)
{
	signal[threadIdx.x] += 0.03125f;
}

__global__ void mirror_tile(const float *signal, float *mirrored)
{
	volatile __shared__ float tile[LANES];
	int lane = threadIdx.x % LANES;
	bool writer = threadIdx.x < LANES;
	if (writer)
		tile[lane] = 0.0f;
	__syncthreads();
	// Stands in for uneven work: the writer is the slower warp in one launch of 256.
	long long began = clock64();
	bool stalled = ((unsigned long long)began * 0x9e3779b97f4a7c15ull) >> 56 == 0;
	long long cycles = writer ? (stalled ? 200000 : 0) : 20000;
	while (clock64() - began < cycles)
		;
	if (writer)
		tile[lane] = signal[lane];
	__syncthreads(); // The tile is complete.
	if (!writer)
		mirrored[lane] = tile[LANES - 1 - lane];
}

__global__ void add_up(float *sum, const float *mirrored)
{
	sum[threadIdx.x] += mirrored[threadIdx.x];
}

void mirrored_sum(const float *start, int steps, float *result)
{
	size_t bytes = LANES * sizeof(float);
	float *signal, *mirrored, *sum;

	CHECK(cudaMalloc(&signal, bytes));
	CHECK(cudaMalloc(&mirrored, bytes));
	CHECK(cudaMalloc(&sum, bytes));
	CHECK(cudaMemcpy(signal, start, bytes, cudaMemcpyHostToDevice));
	CHECK(cudaMemset(sum, 0, bytes));
	for (int step = 0; step < steps; step++) {
		raise_signal<<<1, LANES>>>(signal);
		mirror_tile<<<1, 2 * LANES>>>(signal, mirrored);
		add_up<<<1, LANES>>>(sum, mirrored);
	}
	CHECK(cudaGetLastError());
	CHECK(cudaMemcpy(result, sum, bytes, cudaMemcpyDeviceToHost));
	CHECK(cudaFree(signal));
	CHECK(cudaFree(mirrored));
	CHECK(cudaFree(sum));
}
