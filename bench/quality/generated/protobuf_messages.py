"""Nested protobuf messages with every kind of field, filled by reflection and sent through each format."""

from collections.abc import Sequence
from pathlib import Path

from bench.quality.generated.project import Project
from bench.support.commands import llvm_tool, run, system_tool
from parpm.speedup.measure import Command

_LEVELS = 8
_HEADER = """syntax = "proto3";
package survey;
enum Quality { UNKNOWN = 0; ROUGH = 1; EXACT = 2; }
message Level0 { string remark = 1; }
"""
_MESSAGE = """
message Level{level} {{
  string title = 1;
  bytes digest = 2;
  sint64 offset = 3;
  optional fixed32 serial = 4;
  Quality quality = 5;
  repeated double readings = 6;
  repeated string tags = 7;
  map<string, int32> counts = 8;
  Level{below} inner = 9;
  oneof origin {{ bool measured = 10; string cited = 11; }}
}}
"""
_PROGRAM = """#include <cstdio>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>
#include "survey.pb.h"

using namespace google::protobuf;

static void fill(Message *message, int depth) {
  const Reflection *reflection = message->GetReflection();
  const FieldDescriptor *inner = message->GetDescriptor()->FindFieldByName("inner");
  if (!inner) return;
  std::string n = std::to_string(depth * 7919 + 1);
  std::string text = "title: 'level " + n + "' digest: '\\\\001\\\\377' offset: -" + n + " serial: 0 quality: EXACT "
      "readings: [0.5, " + n + ".25] tags: ['a', '" + n + "'] counts { key: 'seen' value: " + n + " } " +
      (depth % 2 ? "measured: true" : "cited: 'atlas'");
  if (!TextFormat::MergeFromString(text, message)) std::abort();
  fill(reflection->MutableMessage(message, inner), depth + 1);
}

int main() {
  Arena arena;
  TOP original, &parsed = *Arena::CreateMessage<TOP>(&arena);
  fill(&original, 0);
  std::string wire = original.SerializeAsString(), json;
  for (unsigned char byte : wire) std::printf("%02x", byte);
  std::printf("\\ntruncated: %d\\n", parsed.ParseFromString(wire.substr(0, wire.size() / 2)));
  std::printf("whole: %d\\n", parsed.ParseFromString(wire));
  std::printf("equal: %d\\n", util::MessageDifferencer::Equals(original, parsed));
  parsed.MergeFrom(original);
  parsed.mutable_inner()->set_cited("gazetteer");
  TOP copy(parsed);
  copy.Swap(&original);
  if (!util::MessageToJsonString(copy, &json).ok()) std::abort();
  std::printf("%s%s\\n", original.DebugString().c_str(), json.c_str());
  original.Clear();
  std::printf("cleared: %zu\\n", original.ByteSizeLong());
}
"""


def protobuf_messages() -> Project:
    return Project(generate, _steps, ["./program"], "survey.pb.cc")


def generate(folder: Path, levels: int = _LEVELS) -> None:
    write_sources(folder, levels)
    run([system_tool("protoc"), "--cpp_out=.", "survey.proto"], directory=folder)


def write_sources(folder: Path, levels: int) -> None:
    messages = (_MESSAGE.format(level=level + 1, below=level) for level in range(levels))
    (folder / "survey.proto").write_text(_HEADER + "".join(messages))
    (folder / "program.cc").write_text(_PROGRAM.replace("TOP", f"survey::Level{levels}"))


def _steps(launcher: Sequence[str]) -> list[Command]:
    compiler = llvm_tool("clang++")
    compiles: list[Command] = [[*launcher, compiler, "-O2", "-c", source] for source in ("survey.pb.cc", "program.cc")]
    return [*compiles, [compiler, "program.o", "survey.pb.o", "-lprotobuf", "-pthread", "-o", "program"]]
