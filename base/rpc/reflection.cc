#include "base/rpc/reflection.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <set>

#include "base/reflection.pb.h"
#include "base/rpc/handler.h"

namespace berth::rpc {
namespace {

namespace pb = google::protobuf;
using Request = grpc::reflection::v1::ServerReflectionRequest;
using Response = grpc::reflection::v1::ServerReflectionResponse;

constexpr Method<Request, Response> kReflectionV1{
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"};
constexpr Method<Request, Response> kReflectionV1Alpha{
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"};

void add_with_imports(const pb::FileDescriptor& file, Response& response) {
  pb::FileDescriptorProto description;
  file.CopyTo(&description);
  file.CopyJsonNameTo(&description);
  response.mutable_file_descriptor_response()->add_file_descriptor_proto(
      description.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i) add_with_imports(*file.dependency(i), response);
}

Response answer(const Request& request, const std::set<std::string>& services) {
  const pb::DescriptorPool& pool = *pb::DescriptorPool::generated_pool();
  Response response;
  *response.mutable_original_request() = request;
  if (request.has_list_services()) {
    for (const std::string& name : services) {
      if (pool.FindServiceByName(name) == nullptr) continue;
      response.mutable_list_services_response()->add_service()->set_name(name);
    }
    return response;
  }
  if (request.has_all_extension_numbers_of_type()) {
    response.mutable_all_extension_numbers_response()->set_base_type_name(
        request.all_extension_numbers_of_type());
    return response;
  }
  const pb::FileDescriptor* file =
      request.has_file_by_filename()
          ? pool.FindFileByName(request.file_by_filename())
          : pool.FindFileContainingSymbol(request.file_containing_symbol());
  if (file != nullptr) {
    add_with_imports(*file, response);
  } else {
    response.mutable_error_response()->set_error_code(
        static_cast<int>(absl::StatusCode::kNotFound));
    response.mutable_error_response()->set_error_message("no such file or symbol");
  }
  return response;
}

}  // namespace

void add_reflection(Handlers& handlers) {
  std::set<std::string> services = {"grpc.reflection.v1.ServerReflection"};
  for (const auto& [path, unused] : handlers) services.insert(path.substr(1, path.rfind('/') - 1));
  const auto reflect = [services](const Request& request, const CallPtr& call) {
    call->send(serialise(answer(request, services)));
  };
  // The two versions differ only in name.
  for (const Method<Request, Response> method : {kReflectionV1, kReflectionV1Alpha})
    serve(handlers, method, reflect).streams_requests = true;
}

}  // namespace berth::rpc
