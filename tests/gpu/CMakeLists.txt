add_executable(device_tool device_tool.c)
target_link_libraries(device_tool PRIVATE culprit_core)
