#include <cuda_runtime.h>

constexpr float FACTOR = 2;

__global__ void multiply(float *x) { *x *= FACTOR; }

extern "C" float scale(float value) {
  float *x;
  cudaMalloc(&x, sizeof(value));
  cudaMemcpy(x, &value, sizeof(value), cudaMemcpyHostToDevice);
  multiply<<<1, 1>>>(x);
  if (cudaMemcpy(&value, x, sizeof(value), cudaMemcpyDeviceToHost) != cudaSuccess) return -1;
  cudaFree(x);
  return value;
}
