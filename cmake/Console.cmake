# Writes the C file that holds the console, and the JavaScript client that the console runs on.

set(media_type.html "text/html; charset=utf-8")
set(media_type.css "text/css; charset=utf-8")
set(media_type.js "text/javascript; charset=utf-8")
set(media_type.svg "image/svg+xml")

# Appends to `rows` the table's row for one file.
function(embed_file file url_path)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    cmake_path(GET file EXTENSION LAST_ONLY extension)
    file(SIZE ${file} size)
    file(READ ${file} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    set(rows "${rows}{\"${url_path}\", \"${media_type${extension}}\", {\"${escaped}\", ${size}}},\n"
        PARENT_SCOPE)
endfunction()

function(write_console_source output)
    set(console ${PROJECT_SOURCE_DIR}/server/console)
    set(client ${PROJECT_SOURCE_DIR}/clients/js)
    set(rows "")
    embed_file(${console}/index.html /)

    file(GLOB names CONFIGURE_DEPENDS RELATIVE ${console}
        ${console}/*.css ${console}/*.js ${console}/*.svg)
    foreach(name IN LISTS names)
        embed_file(${console}/${name} /console/${name})
    endforeach()

    file(GLOB names CONFIGURE_DEPENDS RELATIVE ${client} ${client}/lib/*.js)
    foreach(name IN LISTS names)
        embed_file(${client}/${name} /console/${name})
    endforeach()

    file(CONFIGURE OUTPUT ${output} @ONLY CONTENT
        "#include \"server/console/console.h\"\n\nconst td_console_file td_console_files[] = {\n@rows@{0}};\n")
endfunction()
