# Writes the C file that holds configs/, web/ and the agents, so that the binary stands alone.
file(GLOB_RECURSE embedded_names CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     configs/trunk.json configs/stacks/*.json configs/runners/*.json
     configs/devices/*.json configs/schemas/*.json web/*.html web/*.css web/*.js
     plugins/agents/python/*.py plugins/agents/python/*.sh)
list(SORT embedded_names)

set(embedded_source ${CMAKE_BINARY_DIR}/embedded_files.c)
set(embedded_inputs)
set(definitions "#include \"base/embedded.h\"\n")
set(rows "")

macro(embed name path)
  list(LENGTH embedded_inputs number)
  list(APPEND embedded_inputs ${path})
  string(APPEND definitions
    "__asm__(\".pushsection .rodata\\nfile_${number}: .incbin \\\"${path}\\\"\\n\"\n"
    "        \"file_${number}_end: .byte 0\\n.popsection\");\n"
    "extern const char file_${number}[], file_${number}_end[];\n")
  string(APPEND rows "{\"${name}\", file_${number}, file_${number}_end},\n")
endmacro()

foreach(library ${agent_libraries})
  embed(agents/${library} ${CMAKE_BINARY_DIR}/agents/${library})
endforeach()
foreach(file ${embedded_names})
  string(REGEX REPLACE "^plugins/" "" name ${file})
  embed(${name} ${PROJECT_SOURCE_DIR}/${file})
endforeach()

file(CONFIGURE OUTPUT ${embedded_source} @ONLY
     CONTENT "@definitions@const struct embedded_file embedded_files[] = {\n@rows@{0}};\n")
set_source_files_properties(${embedded_source} PROPERTIES OBJECT_DEPENDS "${embedded_inputs}")
