"""CuPy's raw and elementwise kernels, on its own pool."""

import cupy
import numpy as np

spring_forces = cupy.RawKernel(
    """
    extern "C" __global__ void spring_forces(const float *x, float *force, int count)
    {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i >= count)
            return;
        float left = i > 0 ? x[i - 1] : 0.0f;
        float right = i < count - 1 ? x[i + 1] : 0.0f;
        force[i] = left + right - 2.0f * x[i];
    }
    """,
    "spring_forces",
)
drift = cupy.RawKernel(
    """
    extern "C" __global__ void drift(float *x, const float *speed, float dt, int count)
    {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < count)
            x[i] += dt * speed[i];
    }
    """,
    "drift",
)
kick = cupy.ElementwiseKernel(
    "float32 speed, float32 force, float32 mass, float32 dt",
    "float32 faster",
    "faster = speed + dt * force / mass",
    "kick",
)
apply_drag = cupy.ElementwiseKernel(
    "float32 speed", "float32 slower", "slower = 0.9921875f * speed", "apply_drag"
)


def simulate(start: np.ndarray, steps: int) -> np.ndarray:
    count, dt = len(start), np.float32(0.125)
    masses = 1 + np.arange(count) % 3
    x, mass = cupy.asarray(start), cupy.asarray(masses.astype(np.float32))
    speed = cupy.zeros_like(x)
    grid = ((count + 127) // 128,)
    for step in range(steps):
        force = cupy.empty_like(x)
        spring_forces(grid, (128,), (x, force, np.int32(count)))
        speed = kick(speed, force, mass, dt)
        if step % 2 == 0:
            speed = apply_drag(speed)
        drift(grid, (128,), (x, speed, dt, np.int32(count)))
    return cupy.asnumpy(x)
