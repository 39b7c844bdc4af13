# Each folder of C files under plugins/agents is one library that is loaded into test processes, and
# takes what it needs from common/. They link against libc alone and are never built with sanitizers.
set(agent_targets)
set(agent_libraries)
add_custom_target(agents)
list(APPEND agent_targets agents)
foreach(part common crash fence probe takeover variables)
  file(GLOB sources CONFIGURE_DEPENDS plugins/agents/${part}/*.c)
  if(part STREQUAL common)
    # It defines getenv, so the linker would take it from the archive for any caller of that.
    list(FILTER sources EXCLUDE REGEX "/variables.c$")
    add_library(agents_${part} STATIC ${sources})
  else()
    add_library(agents_${part} OBJECT ${sources})
  endif()
  set_target_properties(agents_${part} PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(agents_${part} PUBLIC plugins)
  target_compile_options(agents_${part} PRIVATE -fdata-sections)
endforeach()
target_sources(agents_fence PRIVATE plugins/agents/common/variables.c)
target_sources(agents_variables PRIVATE plugins/agents/common/variables.c)

foreach(agent crash fence probe takeover variables)
  add_library(${agent} MODULE $<TARGET_OBJECTS:agents_${agent}>)
  set_target_properties(${agent} PROPERTIES
    PREFIX "" SKIP_BUILD_RPATH ON LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/agents)
  target_link_libraries(${agent} PRIVATE agents_common ${CMAKE_DL_LIBS} pthread)
  # Each program of a script pays for every mapping, and for every page that it touches. Sorting
  # brings the small variables together, away from the buffers.
  target_link_options(${agent} PRIVATE LINKER:-z,noseparate-code,-z,norelro,--sort-section=name)
  list(APPEND agent_targets ${agent})
  list(APPEND agent_libraries ${agent}.so)
endforeach()
# So that those programs load one library and not two.
target_sources(takeover PRIVATE $<TARGET_OBJECTS:agents_fence>)
# A signal handler cannot load the unwinder, so these carry their own.
foreach(agent crash fence takeover)
  target_link_options(${agent} PRIVATE -static-libgcc)
endforeach()
