# The libmlxc.so that ollama loads. It defines only the functions that ollama patches. dlsym finds the rest in the
# public library, which scripts/add-to-ollama copies to the subfolder braze.
add_library(mlxc-ollama MODULE patches.c)
target_link_libraries(mlxc-ollama PRIVATE mlxc)
# An RPATH comes before LD_LIBRARY_PATH, where the name libmlxc.so may be another library or this one. A RUNPATH does not.
target_link_options(mlxc-ollama PRIVATE LINKER:--disable-new-dtags)
set_target_properties(mlxc-ollama PROPERTIES OUTPUT_NAME mlxc BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/braze)
