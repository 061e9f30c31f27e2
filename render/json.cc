#include "render/json.h"

#include <google/protobuf/descriptor.h>

#include <algorithm>

#include "render/json_value.h"

namespace berth::render {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// `index` is negative for a field that is not repeated.
Json value_of(const Message& message, const FieldDescriptor* field, int index) {
  using Reflection = google::protobuf::Reflection;
  const Reflection& access = *message.GetReflection();
  const auto get = [&](auto single, auto repeated) -> Json {
    return index < 0 ? (access.*single)(message, field) : (access.*repeated)(message, field, index);
  };
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32);
    case FieldDescriptor::CPPTYPE_INT64:
      return get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64);
    case FieldDescriptor::CPPTYPE_UINT32:
      return get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32);
    case FieldDescriptor::CPPTYPE_UINT64:
      return get(&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble);
    case FieldDescriptor::CPPTYPE_FLOAT:
      return get(&Reflection::GetFloat, &Reflection::GetRepeatedFloat);
    case FieldDescriptor::CPPTYPE_BOOL:
      return get(&Reflection::GetBool, &Reflection::GetRepeatedBool);
    case FieldDescriptor::CPPTYPE_ENUM:
      return get(&Reflection::GetEnumValue, &Reflection::GetRepeatedEnumValue);
    case FieldDescriptor::CPPTYPE_STRING:
      return get(&Reflection::GetString, &Reflection::GetRepeatedString);
    case FieldDescriptor::CPPTYPE_MESSAGE: break;
  }
  return object_of(index < 0 ? access.GetMessage(message, field)
                             : access.GetRepeatedMessage(message, field, index));
}

Json field_of(const Message& message, const FieldDescriptor* field) {
  const google::protobuf::Reflection& access = *message.GetReflection();
  if (!field->is_repeated()) {
    return field->has_presence() && !access.HasField(message, field) ? Json()
                                                                     : value_of(message, field, -1);
  }
  Json list = Json::array();
  for (int i = 0; i < access.FieldSize(message, field); ++i)
    list.push_back(value_of(message, field, i));
  if (!field->is_map()) return list;
  std::map<std::string, Json> sorted;
  for (const Json& entry : list) sorted[entry.at("key").get<std::string>()] = entry.at("value");
  return sorted;
}

}  // namespace

Json object_of(const Message& message, const std::vector<std::string>& only) {
  Json object = Json::object();
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    if (only.empty() || std::ranges::count(only, field->name()) > 0)
      object[field->name()] = field_of(message, field);
  }
  return object;
}

std::string print(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + '\n';
}

std::string json_document(const Message& message, const std::vector<std::string>& only) {
  return print(object_of(message, only), 2);
}

std::string json_line(const Message& message) { return print(object_of(message), -1); }

}  // namespace berth::render
