/*
 * For test programs that use the doubles of the driver (libcuda.so.1) and NVML. Link with
 * -L build/doubles -lcuda, or from Python use ctypes.CDLL("libcuda.so.1"). tests/e2e/gpu_double.py
 * makes the environment.
 *
 * Like the real driver, every call gives 3 before cuInit and in a child forked after it; the
 * current context belongs to the thread (201 without one); a sticky error stays with its context;
 * CUDA_VISIBLE_DEVICES, CUDA_LAUNCH_BLOCKING, CUDA_INJECTION64_PATH and the core dump variables
 * are honoured.
 *
 * The GPUs are the folders 0, 1, ... of $FAKE_GPU_STATE; without the variable there is one healthy
 * GPU. Files in a GPU's folder change it, before or during a run:
 *
 *   total_mib   its memory (default 16384)
 *   model       its name (default "Fake H100"); CUDA lists a model with "Slow" in it last
 *   ecc         the count of uncorrected errors; kernels then fail with 214
 *   xids        each line added is an NVML event: a number, and perhaps a MIG instance
 *   hang        kernels never finish
 *   lost        it has fallen off the bus: NVML gives 15 and the driver 999
 *   exclusive   exclusive-process mode: a second process gets no context (46)
 *   mig         the number of its MIG instances
 *
 * The driver keeps held.PID (MiB) and busy.PID there. A file nvml_error in $FAKE_GPU_STATE holds
 * what nvmlInit returns, or -1 to make it hang.
 */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

int cuInit(unsigned flags);
int cuCtxSynchronize(void);

/* Like the CUDA runtime, these call cuInit and make device 0 current if the thread has none. */

int fake_set_device(int ordinal);
/* Launches a kernel that leaves this error, or 0. Only a blocking launch returns it at once. */
int fake_launch(int sticky_error);
int fake_launch_named(const char *kernel, int sticky_error);
/* Shows CUPTI an ELF file in which each kernel has a section, as with -ffunction-sections. */
int fake_load_module(const char *path);
/* Launches a host function as a kernel. It needs a context, which loading a module makes. */
typedef void fake_kernel(float *out, const float *in, int count);
int fake_run(const char *name, fake_kernel *kernel, float *out, const float *in, int count);
/* Keeps the GPU busy, and waits. */
int fake_spin(int milliseconds);
/* Holds GPU memory until the process ends; a negative size gives it back. 2 when the GPU is full.
 */
int fake_alloc(int mib);
/* The calls of cuMemAlloc and its like that this process has made. */
int fake_allocation_count(void);
/* The folder number of the current GPU, or -1. */
int fake_current_gpu(void);
/* Writes one of the files above for the current GPU, as in fake_damage("ecc", "2"). */
int fake_damage(const char *file, const char *text);

/*
 * The double of HIP is libamdhip64.so.7. Its first call opens $FAKE_GPU_STATE/kfd, where the real
 * one opens /dev/kfd. This launches a kernel on the thread's device. Its error shows when that
 * device is synchronised, and from then on in every call; or the process aborts, as in older ROCm.
 */
enum {
	FAKE_HIP_ABORTS = -1
};
int fake_hip_launch(int error);

#ifdef __cplusplus
}
#endif
