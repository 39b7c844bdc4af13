// A project's own CUDA library, as a Python suite loads it. Its destructor uses the GPU.
// nvcc -arch=native -lineinfo -g -shared -Xcompiler -fPIC own_library.cu -o own_library.so
#include <cuda_runtime.h>
#include <stdlib.h>

__global__ void spread(float *x, long long stride) { x[threadIdx.x * stride] = 1; }

struct Workspace {
  void *memory = nullptr;
  int *volatile users = nullptr;
  bool crashes = false;
  Workspace() { cudaMalloc(&memory, 1 << 20); }
  ~Workspace() {
    cudaFree(memory);
    if (crashes) *users = 0;
  }
};

static Workspace &workspace() {
  static Workspace made_on_first_use;
  return made_on_first_use;
}

extern "C" void fill(float *x, long long stride) {
  workspace();
  spread<<<1, 32>>>(x, stride);
}

extern "C" void break_the_destructor() { workspace().crashes = true; }
