file(GLOB verify_sources CONFIGURE_DEPENDS verify/*.c)
add_library(verify STATIC ${verify_sources})
target_include_directories(verify PUBLIC .)
target_link_libraries(verify PUBLIC tilewright_static m)

file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(tilewright_cli ${cli_sources})
set_target_properties(tilewright_cli PROPERTIES OUTPUT_NAME tilewright RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(tilewright_cli PRIVATE verify)
