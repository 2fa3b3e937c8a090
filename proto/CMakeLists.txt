set(generated ${CMAKE_CURRENT_BINARY_DIR}/jobtop/v1)
set(services node_service archive_service relay_service)
set(messages equipment timeline part process run advice usage ${services})
list(TRANSFORM services REPLACE "(.+)" "${CMAKE_CURRENT_SOURCE_DIR}/jobtop/v1/\\1.proto"
  OUTPUT_VARIABLE service_protos)
list(TRANSFORM services REPLACE "(.+)" "${generated}/\\1.grpc.pb.cc" OUTPUT_VARIABLE stubs)
list(TRANSFORM services REPLACE "(.+)" "${generated}/\\1.grpc.pb.h" OUTPUT_VARIABLE stub_headers)

list(TRANSFORM messages REPLACE "(.+)" "${CMAKE_CURRENT_SOURCE_DIR}/jobtop/v1/\\1.proto"
  OUTPUT_VARIABLE protos)
list(TRANSFORM messages REPLACE "(.+)" "${generated}/\\1.pb.cc" OUTPUT_VARIABLE sources)
list(TRANSFORM messages REPLACE "(.+)" "${generated}/\\1.pb.h" OUTPUT_VARIABLE headers)

add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND ${PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. ${protos}
  DEPENDS ${protos})
add_custom_command(
  OUTPUT ${stubs} ${stub_headers}
  COMMAND ${PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR} --grpc_out=.
    --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}
    ${service_protos}
  DEPENDS ${protos})

add_library(jobtop_proto STATIC ${sources})
target_include_directories(jobtop_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(jobtop_proto PUBLIC deps::protobuf)

set(stored ${CMAKE_CURRENT_BINARY_DIR}/jobtop/store/checkpoint.pb)
add_custom_command(
  OUTPUT ${stored}.cc ${stored}.h
  COMMAND ${PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=.
    ${CMAKE_CURRENT_SOURCE_DIR}/jobtop/store/checkpoint.proto
  DEPENDS ${protos} jobtop/store/checkpoint.proto)
add_library(jobtop_proto_store STATIC ${stored}.cc)
target_link_libraries(jobtop_proto_store PUBLIC jobtop_proto)

add_library(jobtop_proto_grpc STATIC ${stubs})
target_link_libraries(jobtop_proto_grpc PUBLIC jobtop_proto deps::grpc)

install(FILES ${protos} DESTINATION ${CMAKE_INSTALL_DATADIR}/jobtop/proto/jobtop/v1)
