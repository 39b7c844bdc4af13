# Each folder of C files under plugins/agents is one library that is loaded into test processes.
# They link against libc alone and are never built with sanitizers.
set(agent_targets)
set(agent_libraries)
add_custom_target(agents)
list(APPEND agent_targets agents)
file(GLOB common_sources CONFIGURE_DEPENDS plugins/agents/common/*.c)
foreach(agent fence probe)
  file(GLOB sources CONFIGURE_DEPENDS plugins/agents/${agent}/*.c)
  if(NOT sources)
    continue()
  endif()
  add_library(${agent} MODULE ${sources} ${common_sources})
  set_target_properties(${agent} PROPERTIES
    PREFIX "" C_VISIBILITY_PRESET hidden SKIP_BUILD_RPATH ON
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/agents)
  target_include_directories(${agent} PRIVATE plugins)
  target_link_libraries(${agent} PRIVATE ${CMAKE_DL_LIBS} pthread)
  list(APPEND agent_targets ${agent})
  list(APPEND agent_libraries ${agent}.so)
endforeach()
# A signal handler cannot load the unwinder, so the fence carries its own.
target_link_options(fence PRIVATE -static-libgcc)
