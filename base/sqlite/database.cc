#include "base/sqlite/database.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include "base/status.h"

namespace berth::sqlite {
namespace {

// The values outlive the statement, so SQLite need not copy them. It takes a null pointer for NULL.
int bind_value(sqlite3_stmt* statement, int position, const Value& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value))
    return sqlite3_bind_int64(statement, position, *number);
  if (const auto* text = std::get_if<std::string_view>(&value))
    return sqlite3_bind_text64(statement, position, text->empty() ? "" : text->data(), text->size(),
                               nullptr, SQLITE_UTF8);
  if (const auto* blob = std::get_if<Blob>(&value))
    return sqlite3_bind_blob64(statement, position, blob->bytes.data(), blob->bytes.size(),
                               nullptr);
  return sqlite3_bind_null(statement, position);
}

}  // namespace

bool Row::is_null(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

std::int64_t Row::number(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Row::bytes(int column) const {
  const auto* start = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {start, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

absl::StatusOr<Database> Database::open(const std::string& path, Access access) {
  constexpr int kBusyMilliseconds = 2000;
  sqlite3* connection = nullptr;
  const int result = sqlite3_open_v2(
      path.c_str(), &connection,
      access == Access::kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
      nullptr);
  Database database;
  database.path_ = path;
  database.connection_ = {connection, sqlite3_close};
  RETURN_IF_ERROR(database.status_of(result));
  sqlite3_busy_timeout(connection, kBusyMilliseconds);
  // A reader that may not write needs the files of the write-ahead log to be there.
  int keep = 1;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_PERSIST_WAL, &keep);
  return database;
}

absl::Status Database::status_of(int result) const {
  if (result == SQLITE_OK || result == SQLITE_DONE) return absl::OkStatus();
  // SQLITE_ERROR is what a statement gets from a file that lacks its tables.
  const bool is_damaged =
      result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR;
  return {is_damaged ? absl::StatusCode::kDataLoss : absl::StatusCode::kUnavailable,
          fmt::format("{}: {}", path_, sqlite3_errmsg(connection_.get()))};
}

absl::Status Database::run(const char* statement, std::initializer_list<Value> values,
                           const std::function<void(const Row&)>& take_row) {
  sqlite3_stmt* prepared = nullptr;
  RETURN_IF_ERROR(
      status_of(sqlite3_prepare_v2(connection_.get(), statement, -1, &prepared, nullptr)));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(prepared, sqlite3_finalize);
  int position = 0;
  for (const Value& value : values) {
    RETURN_IF_ERROR(status_of(bind_value(prepared, ++position, value)));
  }
  int result = SQLITE_OK;
  while ((result = sqlite3_step(prepared)) == SQLITE_ROW) {
    if (take_row) take_row(Row(prepared));
  }
  return status_of(result);
}

absl::StatusOr<std::int64_t> Database::number(const char* statement,
                                              std::initializer_list<Value> values) {
  std::int64_t found = 0;
  RETURN_IF_ERROR(run(statement, values, [&](const Row& row) { found = row.number(0); }));
  return found;
}

absl::Status Database::run_script(const std::string& statements) {
  return status_of(sqlite3_exec(connection_.get(), statements.c_str(), nullptr, nullptr, nullptr));
}

absl::Status Database::transact(const std::function<absl::Status()>& work) {
  RETURN_IF_ERROR(run("BEGIN"));
  absl::Status status = work();
  if (status.ok()) status = run("COMMIT");
  // After some errors, SQLite has rolled back by itself.
  if (!status.ok()) run("ROLLBACK").IgnoreError();
  return status;
}

}  // namespace berth::sqlite
