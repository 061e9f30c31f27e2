# Turns the answers that interface.sh has gathered into facts, one a line: SUBJECT, a tab, FACT.
# Each answer comes as a record separator, "CASE<tab>MODE<tab>EXIT STATUS", a newline and the output.
#
# The mode says what else, besides the exit status, is a fact:
#   values   Each value, for JSON that never varies.
#   shape    Each key and type, for JSON about a node that keeps changing.
#   outline  The same to a depth of two, for a watch, whose messages depend on timing.
#   exit     Nothing, for output that is meant for people.

# The fields that tell the elements of a list apart, so that a new element moves no other. They are
# fixed for each list, since a field that a later version adds must not become part of a name.
def identity($list): {
  allocatable_devices: ["resource", "id"],
  containers: ["name"],
  devices: ["resource", "id", "pci_address"],
  findings: ["kind", "namespace", "pod", "container"],
  free_memory: ["numa_node"],
  hugepages: ["resource"],
  largest_fits: ["container"],
  memory: ["resource"],
  mig_devices: ["uuid"],
  nvlinks: ["peer"],
  pods: ["namespace", "name"],
  resident: ["resource", "numa_nodes"],
  resources: ["resource", "numa_node"],
  sources: ["name"],
  unknown_checks: ["kind"],
  usage: ["namespace", "pod", "container"]
}[$list];

# A plan's pods and the profiles come in the order given, and callers may go by position.
def is_ordered($case; $list):
  $list == "details" or $list == "profiles" or ($list == "pods" and ($case | contains(" plan")));

# Sentences may be reworded, and clocks move. A plan's `reason` is a code, but a profile's is prose.
def is_free($case; $path; $key):
  {message: 1, remedy: 1, explanation: 1, notes: 1, error: 1, health_reason: 1, age_seconds: 1,
   revision: 1}[$key] != null
  or ($key == "reason" and ($case | contains(" profiles")))
  or ($key == "policy" and ($case | contains(" plan")))
  or ($path == ".containers" and ($case | contains(" explain")));

# The topology's `sockets` and `numa_nodes` are objects; elsewhere, lists of those names are numbers.
def element_name($case; $list; $index):
  if is_ordered($case; $list) then $index | tostring
  else [.[(identity($list) // ["id"])[]] | values | tostring | select(. != "")] | join("/") end;

def subject($case; $path): if $path == "" then $case else "\($case) \($path)" end;

def values_of($case; $path):
  to_entries[] | .key as $key | .value
  | "\(subject($case; $path))\t\($key)" as $start
  | if is_free($case; $path; $key) then "\($start): \(type)"
    elif type == "object" then
      "\($start): object", values_of($case; "\($path).\($key)")
    elif type == "array" and (identity($key) != null or any(.[]; type == "object")) then
      "\($start): array",
      (to_entries[] | .key as $index | .value | objects
       | values_of($case; "\($path).\($key)[\(element_name($case; $key; $index))]"))
    # From 1.7, jq keeps a number's spelling until it calculates with it.
    elif type == "number" then "\($start)=\(. + 0)"
    else "\($start)=\(tojson)" end;

# Null stands for unknown, so it says nothing of the type. The pressure ratio needs two readings.
def shape_of($case; $path; $depth):
  select($depth > 0) | to_entries[] | .key as $key | .value
  | "\(subject($case; $path))\t\($key)" as $start
  | $start,
    (select(. != null and $key != "cpu_pressure_ratio") | "\($start): \(type)"),
    (objects | shape_of($case; "\($path).\($key)"; $depth - 1)),
    (arrays | .[] | objects | shape_of($case; "\($path).\($key)[]"; $depth - 1));

split("\u001e")[1:][]
| split("\n") | (.[0] | split("\t")) as [$case, $mode, $status] | .[1:]
| "\($case)\texit=\($status)",
  (select($mode != "exit")
   # A watch promises one message a line.
   | (if $mode == "outline" then .[] | select(. != "") else join("\n") end)
   | if . == "" then "\($case)\tprints nothing"
     else (try fromjson catch null) | objects
       | if $mode == "values" then values_of($case; "")
         else shape_of($case; ""; if $mode == "outline" then 2 else infinite end) end
     end)
