// What the probe's junk fill and its shift must do to memory. Each test needs its own flags.
// nvcc -arch=native fill_test.cu -lgtest -lgtest_main -o fill_test
#include <cuda_runtime.h>
#include <gtest/gtest.h>

const unsigned FRESH = 0x7b7b7b7b, FREED = 0x6d6d6d6d, PADDING = 0xffffffff;

__global__ void fetch(const unsigned *from, unsigned *to) { *to = *from; }

unsigned *out, *p;

unsigned at(const unsigned *address, cudaStream_t stream = 0) {
  unsigned got = 0;
  fetch<<<1, 1, 0, stream>>>(address, out);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  cudaMemcpy(&got, out, 4, cudaMemcpyDeviceToHost);
  return got;
}

void expect_junk_then_padding(size_t words, cudaStream_t stream = 0) {
  EXPECT_EQ(at(p + words - 1, stream), FRESH);
  EXPECT_EQ(at(p, stream), FRESH);
  EXPECT_EQ(at(p + words, stream), PADDING);
}

void device() {
  ASSERT_EQ(cudaMalloc(&p, 512), cudaSuccess);
  expect_junk_then_padding(128);
}

void pinned() {
  ASSERT_EQ(cudaMallocHost(&p, 512), cudaSuccess);
  EXPECT_EQ(p[127], FRESH);
  expect_junk_then_padding(128);
}

void managed() {
  ASSERT_EQ(cudaMallocManaged(&p, 512), cudaSuccess);
  expect_junk_then_padding(128);
}

void stream_ordered() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  ASSERT_EQ(cudaMallocAsync(&p, 512, stream), cudaSuccess);
  expect_junk_then_padding(128, stream);
}

void pitched() {
  size_t pitch;
  ASSERT_EQ(cudaMallocPitch(&p, &pitch, 100, 4), cudaSuccess);
  EXPECT_EQ(at(p + 3 * pitch / 4), FRESH);
}

// `out` keeps the page mapped.
void freed() {
  ASSERT_EQ(cudaMalloc(&p, 4), cudaSuccess);
  ASSERT_EQ(cudaFree(p), cudaSuccess);
  EXPECT_EQ(at(p), FREED);
}

void never_overwrites_the_programs_data() {
  const size_t words = 1 << 26;
  const unsigned mine = 5;
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  ASSERT_EQ(cudaMalloc(&p, words * 4), cudaSuccess);
  cudaMemcpyAsync(p + words - 1, &mine, 4, cudaMemcpyHostToDevice, stream);
  EXPECT_EQ(at(p + words - 1, stream), mine);
  EXPECT_EQ(at(p + words - 2, stream), FRESH);
}

void leaves_a_capture_intact() {
  cudaStream_t stream;
  cudaGraph_t graph;
  unsigned *inside;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
  ASSERT_EQ(cudaMalloc(&p, 512), cudaSuccess);
  ASSERT_EQ(cudaMallocAsync(&inside, 512, stream), cudaSuccess);
  ASSERT_EQ(cudaFreeAsync(inside, stream), cudaSuccess);
  ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  EXPECT_EQ(at(p), FRESH);
}

TEST(Fill, Memory) {
  ASSERT_EQ(cudaMalloc(&out, 4), cudaSuccess);
  device();
  pinned();
  managed();
  stream_ordered();
  pitched();
  freed();
  never_overwrites_the_programs_data();
  leaves_a_capture_intact();
}

// Left alone, the first allocation starts one of the driver's 2 MiB blocks.
bool first_allocation_moved() {
  EXPECT_EQ(cudaMalloc(&out, 4), cudaSuccess);
  printf("the first allocation is at %p\n", out);
  return (size_t)out % (2 << 20) != 0;
}

TEST(Shift, Off) { EXPECT_FALSE(first_allocation_moved()); }

TEST(Shift, WithoutFill) {
  EXPECT_TRUE(first_allocation_moved());
  ASSERT_EQ(cudaMalloc(&p, 512), cudaSuccess);
  EXPECT_NE(at(p), FRESH);
}

TEST(Shift, WithFill) {
  EXPECT_TRUE(first_allocation_moved());
  device();
  managed();
  stream_ordered();
  leaves_a_capture_intact();
}
