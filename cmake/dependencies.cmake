# Finds what braze is built on. One error names everything that is missing, and the command that installs it.

set(missing_text "")
set(debian_packages "")
set(fedora_packages "")

macro(note_missing description debian fedora)
  string(APPEND missing_text "  ${description}\n")
  string(APPEND debian_packages " ${debian}")
  string(APPEND fedora_packages " ${fedora}")
endmacro()

# Defines PkgConfig::<prefix> and the variables of pkg_check_modules. `bound` is empty, or a comparison such as ">=2.1".
macro(find_dependency_library prefix module bound description debian fedora)
  if(NOT PKG_CONFIG_FOUND)
    note_missing("${description}, unless it is installed: only pkg-config can tell" ${debian} ${fedora})
  else()
    pkg_check_modules(${prefix} QUIET IMPORTED_TARGET "${module}${bound}")
    if(NOT ${prefix}_FOUND)
      execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --modversion ${module}
                      OUTPUT_VARIABLE unsuitable OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
      if(unsuitable)
        set(unsuitable " (version ${unsuitable} is installed, and will not do)")
      endif()
      note_missing("${description}${unsuitable}" ${debian} ${fedora})
    endif()
  endif()
endmacro()

find_package(Threads REQUIRED)

find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
  note_missing("pkg-config" pkg-config pkgconf-pkg-config)
endif()

# SLEEF 4 drops functions that src/cpu/jit/sleef*.c call.
find_dependency_library(SLEEF sleef "<4" "SLEEF 3" libsleef-dev sleef-devel)
find_dependency_library(YAJL yajl ">=2.1" "YAJL 2.1 or later" libyajl-dev yajl-devel)
find_dependency_library(ZLIB zlib "" "zlib" zlib1g-dev zlib-devel)
# These two are not linked, but opened on first use.
find_dependency_library(ZIP libzip ">=1.6" "libzip 1.6 or later" libzip-dev libzip-devel)
find_dependency_library(LZMA liblzma "" "liblzma" liblzma-dev xz-devel)

if(BRAZE_PYTHON)
  find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
  if(NOT Python_FOUND)
    note_missing("The headers of Python 3.11 or later" python3-dev python3-devel)
  endif()
endif()

if(missing_text)
  message(FATAL_ERROR "braze cannot be built, since these are missing:\n${missing_text}"
                      "On Debian and Ubuntu, install them with:\n  sudo apt-get install${debian_packages}\n"
                      "On Fedora:\n  sudo dnf install${fedora_packages}\n"
                      "To use a library from another place, add its pkgconfig folder to PKG_CONFIG_PATH.")
endif()

# The npz code uses the pair as one.
list(APPEND ZIP_INCLUDE_DIRS ${LZMA_INCLUDE_DIRS})
target_link_libraries(PkgConfig::ZIP INTERFACE PkgConfig::LZMA)
