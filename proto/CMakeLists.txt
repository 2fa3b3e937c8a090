# Generates the messages of each file into the library `messages`, and its services into `stubs`.
function(jobtop_protos messages stubs)
  foreach(name ${ARGN})
    set(proto ${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto)
    set(out ${CMAKE_CURRENT_BINARY_DIR}/${name})
    add_custom_command(OUTPUT ${out}.pb.cc ${out}.pb.h DEPENDS ${proto}
      COMMAND ${PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. ${proto})
    target_sources(${messages} PRIVATE ${out}.pb.cc)
    # The private names of these files clash.
    set_source_files_properties(${out}.pb.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    if(name MATCHES "(service|health)$")
      add_custom_command(OUTPUT ${out}.grpc.pb.cc ${out}.grpc.pb.h DEPENDS ${proto}
        COMMAND ${PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR} --grpc_out=.
          --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} ${proto})
      target_sources(${stubs} PRIVATE ${out}.grpc.pb.cc)
    endif()
  endforeach()
endfunction()

add_library(jobtop_proto STATIC)
target_include_directories(jobtop_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(jobtop_proto PUBLIC deps::protobuf)
add_library(jobtop_proto_store STATIC)
target_link_libraries(jobtop_proto_store PUBLIC jobtop_proto)
add_library(jobtop_proto_probe STATIC)
target_link_libraries(jobtop_proto_probe PUBLIC jobtop_proto)
add_library(jobtop_proto_grpc STATIC)
target_link_libraries(jobtop_proto_grpc PUBLIC jobtop_proto deps::grpc)
# The stubs only pass calls on, and most are never called, so optimizing them further gains nothing.
target_compile_options(jobtop_proto_grpc PRIVATE -Og)

set(api advice diagnosis equipment event load part pool process run stack timeline usage
  admin_service archive_service node_service relay_service tls_service tree_service)
list(TRANSFORM api PREPEND jobtop/v1/)
jobtop_protos(jobtop_proto jobtop_proto_grpc ${api})
jobtop_protos(jobtop_proto_grpc jobtop_proto_grpc grpc/health/v1/health)
jobtop_protos(jobtop_proto_store "" jobtop/store/checkpoint jobtop/store/node_state
  jobtop/store/records)
jobtop_protos(jobtop_proto_probe "" jobtop/probe/probe)

install(DIRECTORY jobtop/v1 DESTINATION ${CMAKE_INSTALL_DATADIR}/jobtop/proto/jobtop)
