#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace berth::sqlite {

struct Blob {
  std::string_view bytes;
};

using Value = std::variant<std::nullptr_t, std::int64_t, std::string_view, Blob>;

// One row of a result. It is valid only during the call that gets it.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] std::int64_t number(int column) const;
  [[nodiscard]] std::string_view bytes(int column) const;

 private:
  sqlite3_stmt* statement_;
};

// A connection for one thread. An error is DATA_LOSS if the file is damaged, and else UNAVAILABLE.
class Database {
 public:
  enum class Access : std::uint8_t { kRead, kCreate };

  static absl::StatusOr<Database> open(const std::string& path, Access access);

  // Runs one statement. `values` stand for ?1, ?2 and so on.
  absl::Status run(const char* statement, std::initializer_list<Value> values = {},
                   const std::function<void(const Row&)>& take_row = nullptr);
  // The first column of its last row; 0 if that is null, or if there is none.
  absl::StatusOr<std::int64_t> number(const char* statement,
                                      std::initializer_list<Value> values = {});
  // Runs several statements.
  absl::Status run_script(const std::string& statements);
  // Undoes what `work` has changed if it fails. What it reads is of one moment.
  absl::Status transact(const std::function<absl::Status()>& work);

 private:
  [[nodiscard]] absl::Status status_of(int result) const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, nullptr};
};

}  // namespace berth::sqlite
