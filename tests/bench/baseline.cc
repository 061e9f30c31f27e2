// The least that the job can cost on these libraries: it polls and parses the kubelet's two replies
// once a second, and answers every call with constant bytes. It shares no code with the agent.

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <malloc.h>

#include <cstdlib>
#include <thread>

#include "protos/podresources.h"

namespace {

template <typename Reply>
grpc::ByteBuffer poll_once(grpc::GenericStub& stub, const std::string& method) {
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  grpc::Status status;
  grpc::ByteBuffer bytes;
  const grpc::Slice nothing;
  const auto call =
      stub.PrepareUnaryCall(&context, "/v1.PodResourcesLister/" + method, {&nothing, 1}, &queue);
  call->StartCall();
  call->Finish(&bytes, &status, &queue);
  void* tag = nullptr;
  bool ok = false;
  grpc::Slice whole;
  if (!queue.Next(&tag, &ok) || !status.ok() || !bytes.DumpToSingleSlice(&whole).ok() ||
      !Reply().ParseFromArray(whole.begin(), static_cast<int>(whole.size())))
    std::abort();
  return {&whole, 1};
}

struct Exchange {
  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
  grpc::ByteBuffer request;
  int stage = 0;
};

void serve(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue,
           const grpc::ByteBuffer& reply) {
  const auto accept = [&] {
    auto* next = new Exchange;
    service.RequestCall(&next->context, &next->stream, &queue, &queue, next);
  };
  accept();
  void* tag = nullptr;
  for (bool ok = false; queue.Next(&tag, &ok);) {
    auto* exchange = static_cast<Exchange*>(tag);
    const int stage = exchange->stage++;
    if (stage == 0) accept();
    if (!ok || stage == 2)
      delete exchange;
    else if (stage == 0)
      exchange->stream.Read(&exchange->request, exchange);
    else
      exchange->stream.WriteAndFinish(reply, {}, grpc::Status::OK, exchange);
  }
}

}  // namespace

// usage: berth-baseline KUBELET_SOCKET OWN_SOCKET
int main(int argc, char** argv) {
  if (argc != 3) return 2;
  ::mallopt(M_ARENA_MAX, 1);  // NOLINT(concurrency-mt-unsafe): there is one thread yet.
  grpc::GenericStub kubelet(
      grpc::CreateChannel(std::string("unix:") + argv[1], grpc::InsecureChannelCredentials()));
  const auto poll = [&] {
    poll_once<berth::podresources::AllocatableResourcesResponse>(kubelet,
                                                                 "GetAllocatableResources");
    return poll_once<berth::podresources::ListPodResourcesResponse>(kubelet, "List");
  };
  const grpc::ByteBuffer reply = poll();

  grpc::AsyncGenericService service;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(std::string("unix:") + argv[2], grpc::InsecureServerCredentials());
  builder.RegisterAsyncGenericService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  const std::jthread serving([&] { serve(service, *queue, reply); });
  for (;; std::this_thread::sleep_for(std::chrono::seconds(1))) poll();
}
