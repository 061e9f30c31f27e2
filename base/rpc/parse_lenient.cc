#include "base/rpc/parse_lenient.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "base/text.h"

namespace berth::rpc {
namespace {

// Each string keeps its length, so the framing stays valid. It stops where the bytes are malformed.
void mend_strings(std::string_view part, const google::protobuf::Descriptor& type,
                  std::string& whole) {
  using google::protobuf::FieldDescriptor;
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(part.data()),
                                               static_cast<int>(part.size()));
  while (const std::uint32_t tag = input.ReadTag()) {
    const FieldDescriptor* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    if (field == nullptr || Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      if (!Wire::SkipField(&input, tag)) return;
      continue;
    }
    int size = 0;
    if (!input.ReadVarintSizeAsInt(&size)) return;
    const std::string_view content = part.substr(input.CurrentPosition(), size);
    if (!input.Skip(size)) return;
    if (field->type() == FieldDescriptor::TYPE_MESSAGE)
      mend_strings(content, *field->message_type(), whole);
    if (field->type() == FieldDescriptor::TYPE_STRING &&
        !google::protobuf::internal::IsStructurallyValidUTF8(content.data(),
                                                             static_cast<int>(content.size())))
      printable(content).copy(whole.data() + (content.data() - whole.data()), content.size());
  }
}

}  // namespace

bool parse_lenient(const std::string& bytes, google::protobuf::Message& message) {
  if (message.ParseFromString(bytes)) return true;
  std::string mended = bytes;
  mend_strings(mended, *message.GetDescriptor(), mended);
  return message.ParseFromString(mended);
}

}  // namespace berth::rpc
