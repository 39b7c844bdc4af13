// cudaMallocAsync, three streams joined by events, asynchronous memsets and float atomics.
#include "check.cuh"
#include "kernels.h"

__global__ void scale_samples(const float *samples, float *left, int count, float gain)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < count)
		left[i] = gain * samples[i];
}

__global__ void gather_window(const float *samples, float *right, int count, int offset)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < count)
		right[i] = samples[(3 * i + offset) % count];
}

__global__ void combine(const float *left, const float *right, float *mixed, int count)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < count)
		mixed[i] = left[i] + 0.5f * right[i];
}

__global__ void clip_peaks(float *mixed, int count)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < count)
		mixed[i] = fminf(fmaxf(mixed[i], -1.0f), 1.0f);
}

__global__ void bin_squares(const float *mixed, float *bins, int count)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < count)
		atomicAdd(&bins[i % BINS], mixed[i] * mixed[i]);
}

__global__ void fade_in(const float *bins, float *energy)
{
	int i = threadIdx.x;
	energy[i] = 0.96875f * energy[i] + bins[i];
}

void binned_energy(const float *input, int count, int batches, float *result)
{
	size_t bytes = count * sizeof(float), bin_bytes = BINS * sizeof(float);
	cudaStream_t first, second, joined;
	cudaEvent_t scaled, gathered;
	float *samples, *energy;

	CHECK(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
	CHECK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
	CHECK(cudaStreamCreateWithFlags(&joined, cudaStreamNonBlocking));
	CHECK(cudaEventCreateWithFlags(&scaled, cudaEventDisableTiming));
	CHECK(cudaEventCreateWithFlags(&gathered, cudaEventDisableTiming));
	CHECK(cudaMallocAsync(&samples, bytes, joined));
	CHECK(cudaMallocAsync(&energy, bin_bytes, joined));
	CHECK(cudaMemcpyAsync(samples, input, bytes, cudaMemcpyHostToDevice, joined));
	CHECK(cudaMemsetAsync(energy, 0, bin_bytes, joined));
	CHECK(cudaStreamSynchronize(joined));
	for (int batch = 0; batch < batches; batch++) {
		float *left, *right, *mixed, *bins;
		CHECK(cudaMallocAsync(&left, bytes, first));
		scale_samples<<<blocks(count), 128, 0, first>>>(samples, left, count, 1 + batch / 128.0f);
		CHECK(cudaEventRecord(scaled, first));
		CHECK(cudaMallocAsync(&right, bytes, second));
		gather_window<<<blocks(count), 128, 0, second>>>(samples, right, count, batch);
		CHECK(cudaEventRecord(gathered, second));
		CHECK(cudaMallocAsync(&mixed, bytes, joined));
		CHECK(cudaMallocAsync(&bins, bin_bytes, joined));
		CHECK(cudaMemsetAsync(bins, 0, bin_bytes, joined));
		CHECK(cudaStreamWaitEvent(joined, scaled, 0));
		CHECK(cudaStreamWaitEvent(joined, gathered, 0));
		combine<<<blocks(count), 128, 0, joined>>>(left, right, mixed, count);
		clip_peaks<<<blocks(count), 128, 0, joined>>>(mixed, count);
		bin_squares<<<blocks(count), 128, 0, joined>>>(mixed, bins, count);
		fade_in<<<1, BINS, 0, joined>>>(bins, energy);
		CHECK(cudaFreeAsync(left, joined));
		CHECK(cudaFreeAsync(right, joined));
		CHECK(cudaFreeAsync(mixed, joined));
		CHECK(cudaFreeAsync(bins, joined));
	}
	CHECK(cudaGetLastError());
	CHECK(cudaMemcpyAsync(result, energy, bin_bytes, cudaMemcpyDeviceToHost, joined));
	CHECK(cudaFreeAsync(samples, joined));
	CHECK(cudaFreeAsync(energy, joined));
	CHECK(cudaDeviceSynchronize());
}
