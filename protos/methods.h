#pragma once

// The gRPC methods that Berth serves or calls, by service.

#include "base/rpc/method.h"
#include "protos/berth.pb.h"
#include "protos/cri.pb.h"
#include "protos/deviceplugin.pb.h"
#include "protos/health.pb.h"
#include "protos/pluginregistration.pb.h"
#include "protos/podresources.h"
#include "protos/qrm.pb.h"

namespace berth::methods {

namespace node_service {
inline constexpr rpc::Method<v1::GetNodeRequest, v1::Node> kGetNode{
    "/berth.v1.NodeService/GetNode"};
inline constexpr rpc::Method<v1::WatchRequest, v1::WatchResponse> kWatch{
    "/berth.v1.NodeService/Watch"};
inline constexpr rpc::Method<v1::LookupRequest, v1::LookupResponse> kLookup{
    "/berth.v1.NodeService/Lookup"};
inline constexpr rpc::Method<v1::GetHistoryRequest, v1::History> kGetHistory{
    "/berth.v1.NodeService/GetHistory"};
inline constexpr rpc::Method<v1::PlanRequest, v1::PlanResponse> kPlan{"/berth.v1.NodeService/Plan"};
inline constexpr rpc::Method<v1::ProfilesRequest, v1::ProfilesResponse> kCheckProfiles{
    "/berth.v1.NodeService/CheckProfiles"};
inline constexpr rpc::Method<v1::ReleaseRequest, v1::ReleaseResponse> kRelease{
    "/berth.v1.NodeService/Release"};
inline constexpr rpc::Method<v1::PodSelection, v1::ReleaseResponse> kReleasePod{
    "/berth.v1.NodeService/ReleasePod"};
inline constexpr rpc::Method<v1::PodSelection, v1::ReleaseResponse> kPreviewRelease{
    "/berth.v1.NodeService/PreviewRelease"};
inline constexpr rpc::Method<v1::PodSelection, v1::ResumeResponse> kResume{
    "/berth.v1.NodeService/Resume"};
inline constexpr rpc::Method<v1::PlanRunningRequest, v1::PlanRunningResponse> kPlanRunning{
    "/berth.v1.NodeService/PlanRunning"};
}  // namespace node_service

namespace pod_resources {
inline constexpr rpc::Method<podresources::ListPodResourcesRequest,
                             podresources::ListPodResourcesResponse>
    kList{"/v1.PodResourcesLister/List"};
inline constexpr rpc::Method<podresources::AllocatableResourcesRequest,
                             podresources::AllocatableResourcesResponse>
    kGetAllocatableResources{"/v1.PodResourcesLister/GetAllocatableResources"};
inline constexpr rpc::Method<podresources::GetPodResourcesRequest,
                             podresources::GetPodResourcesResponse>
    kGet{"/v1.PodResourcesLister/Get"};
// Its messages are a subset of v1's.
inline constexpr rpc::Method<podresources::ListPodResourcesRequest,
                             podresources::ListPodResourcesResponse>
    kAlphaList{"/v1alpha1.PodResourcesLister/List"};
}  // namespace pod_resources

namespace health {
inline constexpr rpc::Method<grpc::health::v1::HealthCheckRequest,
                             grpc::health::v1::HealthCheckResponse>
    kCheck{"/grpc.health.v1.Health/Check"};
inline constexpr rpc::Method<grpc::health::v1::HealthCheckRequest,
                             grpc::health::v1::HealthCheckResponse>
    kWatch{"/grpc.health.v1.Health/Watch"};
}  // namespace health

namespace cri {
inline constexpr rpc::Method<runtime::v1::VersionRequest, runtime::v1::VersionResponse> kVersion{
    "/runtime.v1.RuntimeService/Version"};
inline constexpr rpc::Method<runtime::v1::ListPodSandboxRequest,
                             runtime::v1::ListPodSandboxResponse>
    kListPodSandbox{"/runtime.v1.RuntimeService/ListPodSandbox"};
inline constexpr rpc::Method<runtime::v1::ListContainersRequest,
                             runtime::v1::ListContainersResponse>
    kListContainers{"/runtime.v1.RuntimeService/ListContainers"};
inline constexpr rpc::Method<runtime::v1::PodSandboxStatusRequest,
                             runtime::v1::PodSandboxStatusResponse>
    kPodSandboxStatus{"/runtime.v1.RuntimeService/PodSandboxStatus"};
inline constexpr rpc::Method<runtime::v1::ContainerStatusRequest,
                             runtime::v1::ContainerStatusResponse>
    kContainerStatus{"/runtime.v1.RuntimeService/ContainerStatus"};
inline constexpr rpc::Method<runtime::v1::UpdateContainerResourcesRequest,
                             runtime::v1::UpdateContainerResourcesResponse>
    kUpdateContainerResources{"/runtime.v1.RuntimeService/UpdateContainerResources"};
}  // namespace cri

namespace device_plugin {
inline constexpr rpc::Method<v1beta1::RegisterRequest, v1beta1::Empty> kRegister{
    "/v1beta1.Registration/Register"};
inline constexpr rpc::Method<v1beta1::Empty, v1beta1::DevicePluginOptions> kGetDevicePluginOptions{
    "/v1beta1.DevicePlugin/GetDevicePluginOptions"};
inline constexpr rpc::Method<v1beta1::Empty, v1beta1::ListAndWatchResponse> kListAndWatch{
    "/v1beta1.DevicePlugin/ListAndWatch"};
inline constexpr rpc::Method<v1beta1::PreferredAllocationRequest,
                             v1beta1::PreferredAllocationResponse>
    kGetPreferredAllocation{"/v1beta1.DevicePlugin/GetPreferredAllocation"};
inline constexpr rpc::Method<v1beta1::AllocateRequest, v1beta1::AllocateResponse> kAllocate{
    "/v1beta1.DevicePlugin/Allocate"};
inline constexpr rpc::Method<v1beta1::ContainerAllocateRequest, v1beta1::Empty> kPreStartContainer{
    "/v1beta1.DevicePlugin/PreStartContainer"};
}  // namespace device_plugin

namespace plugin_registration {
inline constexpr rpc::Method<pluginregistration::InfoRequest, pluginregistration::PluginInfo>
    kGetInfo{"/pluginregistration.Registration/GetInfo"};
inline constexpr rpc::Method<pluginregistration::RegistrationStatus,
                             pluginregistration::RegistrationStatusResponse>
    kNotifyRegistrationStatus{"/pluginregistration.Registration/NotifyRegistrationStatus"};
}  // namespace plugin_registration

namespace resource_plugin {
inline constexpr rpc::Method<resourceplugin::v1alpha1::RegisterRequest,
                             resourceplugin::v1alpha1::Empty>
    kRegister{"/resourceplugin.v1alpha1.Registration/Register"};
inline constexpr rpc::Method<resourceplugin::v1alpha1::Empty,
                             resourceplugin::v1alpha1::ResourcePluginOptions>
    kGetResourcePluginOptions{"/resourceplugin.v1alpha1.ResourcePlugin/GetResourcePluginOptions"};
inline constexpr rpc::Method<resourceplugin::v1alpha1::ResourceRequest,
                             resourceplugin::v1alpha1::ResourceHintsEntries>
    kGetTopologyHints{"/resourceplugin.v1alpha1.ResourcePlugin/GetTopologyHints"};
inline constexpr rpc::Method<resourceplugin::v1alpha1::ResourceRequest,
                             resourceplugin::v1alpha1::ResourceAllocationResponse>
    kAllocate{"/resourceplugin.v1alpha1.ResourcePlugin/Allocate"};
inline constexpr rpc::Method<resourceplugin::v1alpha1::RemovePodRequest,
                             resourceplugin::v1alpha1::RemovePodResponse>
    kRemovePod{"/resourceplugin.v1alpha1.ResourcePlugin/RemovePod"};
}  // namespace resource_plugin

}  // namespace berth::methods
