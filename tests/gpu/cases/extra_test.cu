// Faults that one thread, one launch or one look would miss.
// nvcc -arch=native -lineinfo -g extra_test.cu -lgtest -lgtest_main -o extra_test
#include <cuda_runtime.h>
#include <gtest/gtest.h>
#include <thread>

__global__ void thread_store(float *p, size_t stride) { p[threadIdx.x * stride] = 1.f; }
__global__ void graph_store(float *p, size_t stride) { p[threadIdx.x * stride] = 2.f; }
__global__ void copy_one(const int *from, int *to) { *to = *from; }
__global__ void spin(unsigned long long nanoseconds) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now));
  while (now - start < nanoseconds);
}

// First, so that the main thread has no context yet.
TEST(Guilty, OtherThread) {
  std::thread([] {
    float *p;
    cudaMalloc(&p, 128);
    thread_store<<<1, 32>>>(p, 1ull << 34);
  }).join();
}

TEST(Guilty, Graph) {
  float *p;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaMalloc(&p, 128);
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  graph_store<<<1, 32, 0, stream>>>(p, 1ull << 34);
  ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphInstantiate(&ready, graph, 0), cudaSuccess);
  cudaGraphLaunch(ready, stream);
}

TEST(Guilty, ReadsUninitialised) {
  int *from, *to, got = 0;
  ASSERT_EQ(cudaMalloc(&from, 4), cudaSuccess);
  ASSERT_EQ(cudaMalloc(&to, 4), cudaSuccess);
  copy_one<<<1, 1>>>(from, to);
  cudaMemcpy(&got, to, 4, cudaMemcpyDeviceToHost);
  EXPECT_EQ(got, 42);
}

__attribute__((noinline)) int read_on_host(const int *p) { return *p; }

TEST(Guilty, HostCrash) {
  int *on_device;
  ASSERT_EQ(cudaMalloc(&on_device, 4), cudaSuccess);
  EXPECT_EQ(read_on_host(on_device), 0);
}

TEST(Innocent, Synchronises) { EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess); }

// Ends by itself after 15 s.
TEST(Slow, Spins) {
  spin<<<1, 1>>>(15000000000ull);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}
