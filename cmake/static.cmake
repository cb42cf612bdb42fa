# libmlxc.a, from the shared library's objects. They are first linked into one, so that:
# - a host gets every primitive, though nothing refers to the files that register them;
# - all names but the public ones can be made local, and cannot clash with the host's;
# - it holds machine code, where LTO objects would suit only this version of this compiler.

separate_arguments(merge_flags UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
if(link_whole)
  list(APPEND merge_flags ${CMAKE_C_COMPILE_OPTIONS_IPO})
endif()
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  list(APPEND merge_flags -flinker-output=nolto-rel)
endif()

set(registry_script ${CMAKE_CURRENT_LIST_DIR}/registry.ld)
add_custom_command(
  OUTPUT mlxc.o
  COMMAND ${CMAKE_C_COMPILER} ${merge_flags} -r -nostdlib -T ${registry_script} $<TARGET_OBJECTS:mlxc> -o mlxc.o
  COMMAND ${CMAKE_OBJCOPY} --wildcard -G mlx_* -G _mlx_* -G braze_* -G !*.* mlxc.o # LTO derives names with dots.
  DEPENDS mlxc ${registry_script}
  COMMENT "Merging the library into one object"
  COMMAND_EXPAND_LISTS VERBATIM)

# As flags, so that a host needs neither pkg-config nor CMake packages for them.
set(static_flags ${SLEEF_LDFLAGS} ${YAJL_LDFLAGS} ${ZLIB_LDFLAGS} -pthread -lm -ldl -Wl,-z,nodelete)

add_library(mlxc-static STATIC ${PROJECT_BINARY_DIR}/mlxc.o)
set_target_properties(mlxc-static PROPERTIES OUTPUT_NAME mlxc LINKER_LANGUAGE C)
target_include_directories(mlxc-static INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(mlxc-static INTERFACE ${static_flags})
