#pragma once

#include "agent/serve/board.h"
#include "agent/serve/http_server.h"
#include "agent/serve/planning.h"

namespace berth {

// What the listener serves at a path.
HttpReply page(std::string_view path, const Bulletin& bulletin, const Planning& planning);

}  // namespace berth
