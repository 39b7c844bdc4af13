static __device__ float twice(float x)
{
	return x * 2.0f;
}

__global__ void scale(float *x, float by)
{
	x[threadIdx.x] = twice(x[threadIdx.x]) * by;
}

extern "C" __global__ void shift(float *x)
{
	float sum = x[threadIdx.x];

	x[threadIdx.x] = expf(sum) + 1.5f;
}

// two_kernels.cubin is this file, made in /src by `nvcc -cubin -lineinfo -arch sm_90` of CUDA 13.0.
