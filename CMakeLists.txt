cmake_minimum_required(VERSION 3.18)
project(culprit VERSION 0.2.0 LANGUAGES C)

option(CULPRIT_WERROR "Treat warnings as errors" OFF)
option(CULPRIT_SANITIZE "Build the runner with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CULPRIT_TESTS "Build the unit tests and test doubles" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE CULPRIT_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wformat-security -Wno-unused-parameter -Wno-missing-field-initializers)
if(CULPRIT_WERROR)
  add_compile_options(-Werror)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
set(libraries libgit2>=1.5 libcurl libcrypto jansson sqlite3 libpcre2-8 expat zlib)
pkg_check_modules(LIBRARIES IMPORTED_TARGET ${libraries})
if(NOT LIBRARIES_FOUND)
  foreach(library ${libraries})
    string(MAKE_C_IDENTIFIER "HAS_${library}" found)
    pkg_check_modules(${found} QUIET ${library})
    if(NOT ${found}_FOUND)
      string(APPEND missing " ${library}")
    endif()
  endforeach()
  message(FATAL_ERROR "Install the development package of:${missing}\n"
                      "The wheel and the bundle need none; see docs/install.md.")
endif()
# Where GNU libiconv lies beside those, as for the bundle, its header hides glibc's.
find_library(ICONV_LIBRARY iconv PATHS ${LIBRARIES_LIBRARY_DIRS} NO_DEFAULT_PATH)

include(scripts/cmake/agents.cmake)
include(scripts/cmake/embed.cmake)

# Reading a log is many small calls between files, which this lets the compiler inline.
if(CMAKE_BUILD_TYPE MATCHES "^Rel" AND NOT CULPRIT_TESTS
   AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
     runner/*.c plugins/frameworks/*.c plugins/forges/*.c)
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS runner/cli/*.c)
list(REMOVE_ITEM core_sources ${cli_sources})

add_library(culprit_core STATIC ${core_sources} ${embedded_source})
# Link-time optimisation loses the symbols of its assembly.
set_source_files_properties(${embedded_source} PROPERTIES COMPILE_OPTIONS -fno-lto)
target_include_directories(culprit_core PUBLIC runner plugins)
target_compile_definitions(culprit_core PUBLIC PCRE2_CODE_UNIT_WIDTH=8)
target_link_libraries(culprit_core PUBLIC PkgConfig::LIBRARIES Threads::Threads ${CMAKE_DL_LIBS} m)
if(ICONV_LIBRARY)
  target_link_libraries(culprit_core PUBLIC ${ICONV_LIBRARY})
endif()
add_dependencies(culprit_core ${agent_targets})
if(CULPRIT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(culprit_core PUBLIC ${sanitizers} -fno-omit-frame-pointer)
  # The tests start the runner thousands of times. Each start would relocate 6 MB of the
  # sanitizers' tables, each fork copy them, and each leak check scan two runtimes.
  target_link_options(culprit_core PUBLIC ${sanitizers} -no-pie
                      "$<$<C_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
endif()

add_executable(culprit ${cli_sources})
target_link_libraries(culprit PRIVATE culprit_core)

include(scripts/cmake/install.cmake)

if(CULPRIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
