// cudaMalloc, structs passed by value, kernels that work in place, a memset and device copies.
#include "check.cuh"
#include "kernels.h"

struct Source {
	int cells;
	const float *mask;
	float power;
};

struct Plate {
	int width, height;
	float rate;
};

__global__ void add_source(float *field, Source source)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < source.cells)
		field[i] += source.power * source.mask[i];
}

__global__ void diffuse(const float *field, float *next, Plate plate)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i >= plate.width * plate.height)
		return;
	int x = i % plate.width, y = i / plate.width;
	float centre = field[i];
	float west = x > 0 ? field[i - 1] : centre;
	float east = x < plate.width - 1 ? field[i + 1] : centre;
	float north = y > 0 ? field[i - plate.width] : centre;
	float south = y < plate.height - 1 ? field[i + plate.width] : centre;
	float around = west + east + north + south;
	next[i] = centre + plate.rate * (around - 4.0f * centre);
}

__global__ void cool_edges(float *field, int width, int height)
{
	int x = blockIdx.x * blockDim.x + threadIdx.x;
	if (x < width) {
		field[x] *= 0.875f;
		field[(height - 1) * width + x] *= 0.875f;
	}
}

__global__ void accumulate(float *dose, const float *field, int cells, int step)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	float weight = step < 180 ? 1.0f : 2.0f;
	if (i < cells)
		dose[i] += weight * field[i];
}

void heat_dose(const float *start, int width, int height, int steps, float *result)
{
	int cells = width * height;
	size_t bytes = cells * sizeof(float);
	float *stripes = (float *)malloc(bytes);
	float *field, *next, *mask, *dose;

	for (int i = 0; i < cells; i++)
		stripes[i] = i % 7 == 0 ? 1.0f : 0.25f;
	CHECK(cudaMalloc(&field, bytes));
	CHECK(cudaMalloc(&next, bytes));
	CHECK(cudaMalloc(&mask, bytes));
	CHECK(cudaMalloc(&dose, bytes));
	CHECK(cudaMemcpy(field, start, bytes, cudaMemcpyHostToDevice));
	CHECK(cudaMemcpy(mask, stripes, bytes, cudaMemcpyHostToDevice));
	CHECK(cudaMemset(dose, 0, bytes));
	for (int step = 0; step < steps; step++) {
		Source source = {cells, mask, step < 50 ? 0.125f : 0.0625f};
		Plate plate = {width, height, 0.1875f};
		add_source<<<blocks(cells), 128>>>(field, source);
		diffuse<<<blocks(cells), 128>>>(field, next, plate);
		CHECK(cudaMemcpy(field, next, bytes, cudaMemcpyDeviceToDevice));
		cool_edges<<<blocks(width), 128>>>(field, width, height);
		accumulate<<<blocks(cells), 128>>>(dose, field, cells, step);
	}
	CHECK(cudaGetLastError());
	CHECK(cudaMemcpy(result, dose, bytes, cudaMemcpyDeviceToHost));
	CHECK(cudaFree(field));
	CHECK(cudaFree(next));
	CHECK(cudaFree(mask));
	CHECK(cudaFree(dose));
	free(stripes);
}
