# Defines the target warpstack::warpstack, with the flags that `warpstack flags` prints.
#
# WARPSTACK_FLAGS holds the arguments for that command, such as --offload-arch=sm_90 or --simulate.

cmake_policy(PUSH)
cmake_policy(VERSION 3.15...3.25)

# Sets `result` to the flags for `compiler` and the further arguments. On failure, sets `problem`.
function(_warpstack_flags result)
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env "WARPSTACK_CLANG=${compiler}" "${program}" flags ${ARGN}
    OUTPUT_VARIABLE flags OUTPUT_STRIP_TRAILING_WHITESPACE
    ERROR_VARIABLE error RESULT_VARIABLE status)
  set(${result} "${flags}" PARENT_SCOPE)
  if(NOT status EQUAL 0)
    set(problem "${error}Flags such as --offload-arch go in WARPSTACK_FLAGS." PARENT_SCOPE)
  endif()
endfunction()

# Defines the target, or sets `warpstack_NOT_FOUND_MESSAGE`.
function(_warpstack_define_target)
  get_filename_component(folder "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(program "${folder}/../../../bin/warpstack" ABSOLUTE)
  set(problem "")
  set(language "")
  foreach(enabled CXX C)
    if(CMAKE_${enabled}_COMPILER_ID STREQUAL "Clang")
      set(language ${enabled})
    endif()
  endforeach()
  if(NOT language)
    set(warpstack_NOT_FOUND_MESSAGE "warpstack needs clang as the project's compiler. Configure a new \
build folder with CC=\"$(warpstack path clang)\" CXX=\"$(warpstack path clang++)\"." PARENT_SCOPE)
    return()
  endif()
  set(compiler "${CMAKE_${language}_COMPILER}")
  separate_arguments(options UNIX_COMMAND "${WARPSTACK_FLAGS}")
  separate_arguments(common UNIX_COMMAND "${CMAKE_${language}_FLAGS}")
  set(gpus ${common})
  list(FILTER gpus INCLUDE REGEX "^--offload-arch=")
  _warpstack_flags(compile --cflags ${gpus} ${options})

  # The device link follows each configuration's level of optimisation.
  set(link "")
  set(configurations ${CMAKE_CONFIGURATION_TYPES} "${CMAKE_BUILD_TYPE}")
  list(REMOVE_DUPLICATES configurations)
  foreach(configuration IN LISTS configurations ITEMS "")
    string(TOUPPER "${configuration}" suffix)
    separate_arguments(own UNIX_COMMAND "${CMAKE_${language}_FLAGS_${suffix}}")
    set(levels ${common} ${own})
    list(FILTER levels INCLUDE REGEX "^-O")
    _warpstack_flags(flags --libs ${gpus} ${levels} ${options})
    # As one library, the flags stay in order and come after the objects.
    list(APPEND link "$<$<CONFIG:${configuration}>:${flags}>")
  endforeach()
  list(REMOVE_DUPLICATES link)
  set(warpstack_NOT_FOUND_MESSAGE "${problem}" PARENT_SCOPE)
  if(problem)
    return()
  endif()

  add_library(warpstack::warpstack INTERFACE IMPORTED)
  set_target_properties(warpstack::warpstack PROPERTIES
    INTERFACE_COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:C,CXX>:SHELL:${compile}>"
    INTERFACE_LINK_LIBRARIES "${link}")
endfunction()

if(NOT TARGET warpstack::warpstack)
  _warpstack_define_target()
endif()
if(NOT TARGET warpstack::warpstack)
  set(warpstack_FOUND FALSE)
endif()
cmake_policy(POP)
