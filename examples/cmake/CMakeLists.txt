# cmake --build build                  builds build/demo, with the recipe applied
# cmake --build build --target check   compares what it prints with the untuned program
# cmake --build build --target tune    searches again, and rewrites blur.recipe

cmake_minimum_required(VERSION 3.21)
project(demo C)

# nestune takes the compiler and its flags from the compile_commands.json that this writes.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_program(NESTUNE nestune REQUIRED)
# The vector unit that `tune` writes for. Any other machine runs the original loops.
set(TUNE_FLAGS --target portable CACHE STRING "Options for nestune tune, as a list")

set(source ${PROJECT_SOURCE_DIR}/src/blur.c)
set(recipe ${PROJECT_SOURCE_DIR}/blur.recipe)
set(tuned ${PROJECT_BINARY_DIR}/blur.tuned.c)

# Both versions are built with these settings. The tuned file includes what lies beside the original.
add_library(blur_settings INTERFACE)
target_include_directories(blur_settings INTERFACE src)
# Where the compiler fuses multiply-adds, as on AArch64, the original would have no fixed bits to compare with.
target_compile_options(blur_settings INTERFACE -Wall -ffp-contract=off)

# This target gives the original a command in the database.
add_library(blur_original STATIC ${source})
target_link_libraries(blur_original PUBLIC blur_settings)

# It also stands for the flags, and for the headers, whose functions may be copied into the tuned file.
add_custom_command(
  OUTPUT ${tuned}
  COMMAND ${NESTUNE} apply ${source} --recipe @${recipe} -p ${CMAKE_BINARY_DIR} -o ${tuned}
  DEPENDS ${source} ${recipe} blur_original
  VERBATIM)
add_library(blur STATIC ${tuned})
target_link_libraries(blur PUBLIC blur_settings)

add_executable(demo src/main.c)
target_link_libraries(demo PRIVATE blur)

add_executable(untuned EXCLUDE_FROM_ALL src/main.c)
target_link_libraries(untuned PRIVATE blur_original)

add_custom_target(check
  COMMAND untuned > expected.txt
  COMMAND demo > found.txt
  COMMAND ${CMAKE_COMMAND} -E compare_files expected.txt found.txt
  VERBATIM)

add_custom_target(tune
  COMMAND ${NESTUNE} tune ${source} ${PROJECT_SOURCE_DIR}/src/main.c -p ${CMAKE_BINARY_DIR} ${TUNE_FLAGS}
          --save-recipe ${recipe} -o ${tuned}
  USES_TERMINAL VERBATIM)
