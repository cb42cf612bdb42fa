# What `cmake --install` gives. No file names the prefix, so it can be chosen then, and the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set_property(TARGET mlxc PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS mlxc mlxc-static EXPORT braze INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE FILES_MATCHING PATTERN *.h)
install(FILES LICENSE TYPE DOC)

file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
file(RELATIVE_PATH prefix_to_libraries ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH prefix_to_headers ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN static_flags " " static_flags_text)
configure_file(cmake/braze.pc.in packages/braze.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/packages/braze.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(packages ${CMAKE_INSTALL_LIBDIR}/cmake)

function(install_version package version compatibility)
  set(file ${PROJECT_BINARY_DIR}/packages/${package}ConfigVersion.cmake)
  write_basic_package_version_file(${file} VERSION ${version} COMPATIBILITY ${compatibility})
  install(FILES ${file} DESTINATION ${packages}/${package})
endfunction()

install(EXPORT braze NAMESPACE braze:: FILE brazeTargets.cmake DESTINATION ${packages}/braze)
install(FILES cmake/brazeConfig.cmake DESTINATION ${packages}/braze)
install_version(braze ${PROJECT_VERSION} SameMinorVersion)

# The version is that of mlx-c, whose interface this is.
install(FILES cmake/MLXCConfig.cmake DESTINATION ${packages}/MLXC)
install_version(MLXC 0.7.0 SameMajorVersion)
