ARCH ?= native

kernels_test: kernels.o kernels_test.o
	nvcc -arch=$(ARCH) --no-device-link $^ -lgtest_main -lgtest -lcuda -o $@

kernels.o: kernels.cu kernels.h check.cuh
	nvcc -arch=$(ARCH) -lineinfo -g -c $< -o $@

kernels_test.o: kernels_test.cc kernels.h compare.h
	g++ -std=c++17 -c $< -o $@
