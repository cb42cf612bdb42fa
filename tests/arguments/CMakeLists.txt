# For scripts/check-arguments, which writes the table of functions and links it with these.
file(GLOB driver_sources CONFIGURE_DEPENDS *.c)
add_library(braze-arguments STATIC EXCLUDE_FROM_ALL ${driver_sources})
target_include_directories(braze-arguments PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(braze-arguments PRIVATE -fno-strict-aliasing -Wno-missing-field-initializers)
