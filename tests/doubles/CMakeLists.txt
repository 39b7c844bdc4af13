# Doubles of the GPU driver, NVML, HIP and CUPTI. They load into test programs, so no sanitizers.
function(add_double target name version folder)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/${folder})
  # The entry points have no header of their own: their users declare them.
  target_compile_options(${target} PRIVATE -Wno-missing-prototypes)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
endfunction()

add_double(cuda_double cuda 1 doubles driver.c driver_kernels.c driver_memory.c state.c)
add_double(nvml_double nvidia-ml 1 doubles nvml.c state.c)
add_double(hip_double amdhip64 7 doubles hip.c state.c)
add_double(cupti_double cupti 13 doubles/cupti cupti.c)
target_link_libraries(cupti_double PRIVATE cuda_double)
add_custom_target(doubles DEPENDS cuda_double nvml_double hip_double cupti_double)
