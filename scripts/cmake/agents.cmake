# Each folder of C files under plugins/agents is one library that is loaded into test processes, and
# takes what it needs from common/. They link against libc alone and are never built with sanitizers.
set(agent_targets)
set(agent_libraries)
add_custom_target(agents)
list(APPEND agent_targets agents)
file(GLOB sources CONFIGURE_DEPENDS plugins/agents/common/*.c)
add_library(agents_common STATIC ${sources})
set_target_properties(agents_common PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(agents_common PUBLIC plugins)
foreach(agent crash fence probe takeover variables)
  file(GLOB sources CONFIGURE_DEPENDS plugins/agents/${agent}/*.c)
  add_library(${agent} MODULE ${sources})
  set_target_properties(${agent} PROPERTIES
    PREFIX "" C_VISIBILITY_PRESET hidden SKIP_BUILD_RPATH ON
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/agents)
  target_link_libraries(${agent} PRIVATE agents_common ${CMAKE_DL_LIBS} pthread)
  list(APPEND agent_targets ${agent})
  list(APPEND agent_libraries ${agent}.so)
endforeach()
# A signal handler cannot load the unwinder, so these carry their own.
target_link_options(crash PRIVATE -static-libgcc)
target_link_options(fence PRIVATE -static-libgcc)
