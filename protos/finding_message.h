#pragma once

#include "model/finding.h"
#include "protos/berth.pb.h"

namespace berth {

inline v1::Finding to_message(const Finding& finding) {
  v1::Finding message;
  message.set_kind(finding.kind);
  message.set_severity(std::string(name_of(finding.severity)));
  message.set_namespace_(finding.subject.pod.namespace_name);
  message.set_pod(finding.subject.pod.name);
  message.set_container(finding.subject.name);
  message.set_message(finding.message);
  message.set_remedy(finding.remedy);
  return message;
}

}  // namespace berth
