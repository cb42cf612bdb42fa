add_library(examples-common STATIC common/layers.c common/scope.c common/system.c)
target_include_directories(examples-common PUBLIC common)
target_link_libraries(examples-common PUBLIC mlxc m)

file(GLOB transformer_sources CONFIGURE_DEPENDS transformer/*.c)
add_executable(transformer ${transformer_sources})
target_link_libraries(transformer PRIVATE examples-common)

add_executable(placeholders placeholders.c)
target_link_libraries(placeholders PRIVATE mlxc)
