# An empty library beside the module that needs libzip and liblzma. The module opens it on first use, and finds their
# functions through it. So auditwheel sees both and puts them in the wheel, yet importing braze loads neither.
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/empty.c CONTENT "typedef int empty;\n")
add_library(braze-zip MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
set_target_properties(braze-zip PROPERTIES PREFIX "" OUTPUT_NAME _zip.bundle INSTALL_RPATH_USE_LINK_PATH ON)
target_link_options(braze-zip PRIVATE LINKER:--no-as-needed)
target_link_libraries(braze-zip PRIVATE PkgConfig::ZIP)
install(TARGETS braze-zip DESTINATION braze)
set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/io/zip/library.c TARGET_DIRECTORY mlxc APPEND
             PROPERTY COMPILE_DEFINITIONS BUNDLED_ZIP="_zip.bundle.so")
